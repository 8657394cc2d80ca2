#pragma once

#include "ops/windows/convolution.h"

namespace pumice::ops {

/// What a deformable convolution takes (Dai and others, 2017), or the gradients of those. It is a 2-D
/// convolution in which each tap of each window moves by an offset of its own, and reads between the pixels.
struct Deformable {
  View input;
  View weight;
  /// (batch, group of channels × tap × 2, y, x), with the move along y first. These groups need not be the
  /// weight's.
  View offsets;
  /// (batch, group of channels × tap, y, x), a factor for each tap.
  std::optional<View> mask;
  std::optional<View> bias;
};

void deformable_convolution(Stream& stream, const Convolution& convolution, const View& out,
                            const Deformable& operands);

void deformable_convolution_gradients(Stream& stream, const Convolution& convolution,
                                      const Deformable& gradients, const View& output_gradient,
                                      const Deformable& operands);

}  // namespace pumice::ops
