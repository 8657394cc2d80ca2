#pragma once

#include "ops/host_data.h"

// Images are (batch, channel, y, x), and what is pooled from them is (region, channel, y, x).
namespace pumice::ops {

struct RoiAlign {
  /// As (region, 4): left, top, right and bottom.
  View boxes;
  /// Each region's image. A bad one gives an error at the next synchronisation.
  View owners;
  /// Takes the boxes to pixels.
  double scale;
  /// A bin's samples along each axis. If not positive, it has about one for each pixel, and the host waits to
  /// learn how many that makes.
  int64_t samples;
  /// Whether boxes count from the first pixel's edge, rather than its centre. If not, none is under a pixel
  /// wide.
  bool is_aligned;
  /// Whether a bin gets the largest weighted pixel of its samples, rather than their mean. This has no
  /// gradient.
  bool takes_largest = false;
};

void roi_align(LiveStream& stream, const RoiAlign& regions, const View& out, const View& images);
void roi_align_backward(LiveStream& stream, const RoiAlign& regions, const View& images_gradient,
                        const View& output_gradient);

}  // namespace pumice::ops
