#pragma once

#include "call.h"
#include "ops/windows/sliding.h"

namespace pumice::onnx {

/// The attributes that convolutions and poolings share, with a value for each spatial dimension.
struct SlidingWindow {
  /// Reads the strides, dilations and explicit pads.
  SlidingWindow(const Node& node, const Dims& taps);

  /// As the constructor, and then applies `auto_pad` for an image (batch, channel, ...) of this shape.
  static SlidingWindow over(const Node& node, const Dims& taps, const Dims& image);

  /// The distance from the first tap to the last, inclusive.
  int64_t extent(int axis) const { return (taps[axis] - 1) * sliding.dilation[axis] + 1; }
  /// Divides `total` between the two ends as `auto_pad` says. If it is negative, the end takes it all.
  void share_padding(const Node& node, int axis, int64_t total);

  Dims taps;
  ops::Sliding sliding;
  Dims end_padding;
};

/// Whether `auto_pad` asks for as many windows as there are strides in the image.
bool pads_to_same_size(const Node& node);

/// A list with a value for each of `rank` spatial dimensions.
Dims per_axis(const Node& node, std::string_view attribute, int rank, int64_t absent);

void check_sliding(const Node& node);

}  // namespace pumice::onnx
