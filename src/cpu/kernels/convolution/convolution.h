#pragma once

#include "cpu/kernels/kernels.h"

namespace pumice::cpu::convolution {

using Convolution = graph::DirectConvolution;
using Gradient = graph::FilterGradient;

// The axes of an image, and of an output.
inline constexpr int kPlane = 0;
inline constexpr int kChannel = 1;
inline constexpr int kY = 2;
inline constexpr int kX = 3;

/// Vectors run along x. For few filters, with a stride of 1.
std::unique_ptr<Kernel> along_rows(const Convolution& convolution, const Convolution::Ports& ports,
                                   Lowering to);

/// Vectors run across planes, each of which has one channel.
std::unique_ptr<Kernel> depthwise(const Convolution& convolution, const Convolution::Ports& ports,
                                  Lowering to);
std::unique_ptr<Kernel> depthwise(const Gradient& gradient, const Gradient::Ports& ports, Lowering to);

/// Vectors run across channels and filters. There is one group.
std::unique_ptr<Kernel> winograd(const Convolution& convolution, const Convolution::Ports& ports,
                                 Lowering to);
std::unique_ptr<Kernel> winograd(const Gradient& gradient, const Gradient::Ports& ports, Lowering to);

/// The pixels along `axis`, which is 0 for y and 1 for x, that the windows of `outputs` cover.
inline Range covered(const graph::Windowing& windowing, int axis, Range outputs, int64_t taps) {
  const int64_t stride = windowing.stride[axis];
  return {outputs.begin * stride, (outputs.end - 1) * stride + (taps - 1) * windowing.dilation[axis] + 1};
}

}  // namespace pumice::cpu::convolution
