#include "ops/windows/convolution.h"

#include <ATen/core/grad_mode.h>
#include <ATen/native/ConvUtils.h>

#include "dispatch/define.h"
#include "ops/tf32.h"

namespace pumice::pytorch {
namespace {

using at::IntArrayRef;

/// One value stands for every dimension.
Dims for_each_axis(IntArrayRef values, const Tensor& weight) {
  return values.size() == 1 ? Dims::filled(static_cast<int>(weight.dim()) - 2, values[0]) : dims_of(values);
}

ops::Convolution describe(const Tensor& weight, IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                          int64_t groups, bool transposed) {
  return {.sliding = {for_each_axis(stride, weight), for_each_axis(padding, weight),
                      for_each_axis(dilation, weight)},
          .groups = groups,
          .may_crop = transposed,
          .precision = convolution_precision()};
}

/// Results are channels-last if either operand is.
at::TensorOptions result_options(const Tensor& input, const Tensor& weight) {
  const at::MemoryFormat format = input.suggest_memory_format();
  return input.options().memory_format(
      format != at::MemoryFormat::Contiguous ? format : weight.suggest_memory_format());
}

Tensor convolve(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation, bool transposed,
                IntArrayRef output_padding, int64_t groups) {
  ops::Convolution convolution = describe(weight, stride, padding, dilation, groups, transposed);
  convolution.is_differentiated =
      at::GradMode::is_enabled() && (input.requires_grad() || weight.requires_grad());
  if (!transposed) {
    const Dims shape = convolution.output_shape(dims_of(input.sizes()), dims_of(weight.sizes()));
    const Tensor out = at::empty(sizes_of(shape), result_options(input, weight));
    ops::convolution(stream(), convolution, view_of(out), view_of(input), view_of(weight), view_of(bias));
    return out;
  }
  const auto shape = at::native::conv_input_size(input.sizes(), weight.sizes(), padding, output_padding,
                                                 stride, dilation, groups);
  const Tensor out = at::empty(shape, result_options(input, weight));
  ops::convolution_input_gradient(stream(), convolution, view_of(out), view_of(input), view_of(weight),
                                  view_of(bias));
  return out;
}

std::tuple<Tensor, Tensor, Tensor> convolve_backward(const Tensor& grad, const Tensor& input,
                                                     const Tensor& weight, at::OptionalIntArrayRef bias_sizes,
                                                     IntArrayRef stride, IntArrayRef padding,
                                                     IntArrayRef dilation, bool transposed,
                                                     IntArrayRef /*output_padding*/, int64_t groups,
                                                     std::array<bool, 3> wanted) {
  // PyTorch's forward pass gave these an empty result by itself. With no channels, it has none either.
  if (input.size(0) == 0 || input.size(1) == 0) {
    return {wanted[0] ? at::zeros_like(input) : Tensor(), wanted[1] ? at::zeros_like(weight) : Tensor(),
            wanted[2] ? weight.new_zeros(bias_sizes.value_or(grad.sizes().slice(1, 1))) : Tensor()};
  }
  const ops::Convolution convolution = describe(weight, stride, padding, dilation, groups, transposed);
  const View output_gradient = view_of(grad);
  Tensor input_grad;
  Tensor weight_grad;
  Tensor bias_grad;
  if (wanted[1]) {
    weight_grad = at::empty_like(weight);
    ops::convolution_weight_gradient(stream(), convolution, view_of(weight_grad),
                                     transposed ? view_of(input) : output_gradient,
                                     transposed ? output_gradient : view_of(input));
  }
  if (wanted[2]) bias_grad = grad.sum(sizes_of(Dims{0} + Dims::range(2, output_gradient.rank())));
  // Last, so that no window ends between it and the elementwise work that follows.
  if (wanted[0]) {
    input_grad = at::empty(input.sizes(), result_options(input, weight));
    const auto pass = transposed ? ops::convolution : ops::convolution_input_gradient;
    pass(stream(), convolution, view_of(input_grad), output_gradient, view_of(weight), std::nullopt);
  }
  return {input_grad, weight_grad, bias_grad};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  define(m, "convolution_overrideable", convolve, {.on_cpu = "convolution"});
  define(m, "convolution_backward", convolve_backward);
}

}  // namespace pumice::pytorch
