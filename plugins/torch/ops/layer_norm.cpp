// Layer norm and group norm.

#include "ops/norms/layer_norm.h"

#include "dispatch/define.h"
#include "ops/norm_parameters.h"

namespace pumice::pytorch {
namespace {

using Optional = std::optional<Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;

/// How the core sees a norm's tensors.
struct Geometry {
  /// Of the input, split so that each row is its dimensions from `first_dim` on.
  Dims shape;
  int first_dim;
  /// Of a parameter, with the same rank.
  Dims parameter_shape;
  /// These two are as PyTorch has them.
  Dims parameter_sizes;
  Dims statistic_sizes;

  static View as(const Tensor& tensor, const Dims& target) { return view_of(tensor.view(sizes_of(target))); }
  View elements(const Tensor& tensor) const { return as(tensor, shape); }
  std::optional<View> parameter(const Optional& tensor) const {
    if (!tensor || !tensor->defined()) return std::nullopt;
    ops::require_shape("norm", "a parameter", view_of(*tensor), parameter_sizes);
    return as(*tensor, parameter_shape);
  }
  ops::LayerNorm norm(const Tensor& input, const Optional& weight, const Tensor& mean,
                      const Tensor& scale) const {
    const Dims rows = shape.slice(0, first_dim);
    return {elements(input), first_dim, parameter(weight), as(mean, rows), as(scale, rows)};
  }
};

Geometry of_layers(const Tensor& input, at::IntArrayRef normalized) {
  const auto first = static_cast<int>(input.dim() - std::ssize(normalized));
  TORCH_CHECK(!normalized.empty() && first >= 0 && input.sizes().slice(first) == normalized,
              "Given normalized_shape=", normalized,
              ", expected input with those last sizes, but got input of size ", input.sizes());
  const Dims shape = dims_of(input.sizes());
  const Dims ones = Dims::filled(shape.size(), 1);
  return {shape, first, ones.slice(0, first) + shape.from(first), shape.from(first),
          shape.slice(0, first) + ones.from(first)};
}

Geometry of_groups(const Tensor& input, int64_t groups) {
  TORCH_CHECK(input.dim() >= 2 && groups > 0 && input.size(1) % groups == 0,
              "Expected number of channels in input to be ",
              "divisible by num_groups, but got input of shape ", input.sizes(), " and num_groups=", groups);
  const Dims channels{groups, input.size(1) / groups};
  const Dims pixels = dims_of(input.sizes()).from(2);
  return {Dims{input.size(0)} + channels + pixels,
          2,
          Dims{1} + channels + Dims::filled(pixels.size(), 1),
          {input.size(1)},
          {input.size(0), groups}};
}

Triple forward(const Geometry& geometry, const Tensor& input, const Optional& weight, const Optional& bias,
               double epsilon, at::MemoryFormat format) {
  check_norm_parameters(input, {weight, bias});
  const Tensor out = at::empty_like(input, format);
  const Tensor mean = at::empty(sizes_of(geometry.statistic_sizes),
                                input.options().dtype(at::toOpMathType(input.scalar_type())));
  const Tensor scale = at::empty_like(mean);
  ops::layer_norm(stream(), geometry.norm(input, weight, mean, scale), geometry.parameter(bias), epsilon,
                  geometry.elements(out));
  return {out, mean, scale};
}

Triple backward(const Geometry& geometry, const Tensor& grad, const Tensor& input, const Tensor& mean,
                const Tensor& scale, const Optional& weight, std::array<bool, 3> wanted) {
  const ops::LayerNorm norm = geometry.norm(input, weight, mean, scale);
  const View output_gradient = geometry.elements(grad);
  const Tensor input_grad = at::empty_like(input);
  const Tensor weight_grad = at::empty(sizes_of(geometry.parameter_sizes),
                                       weight && weight->defined() ? weight->options() : input.options());
  const Tensor bias_grad = at::empty_like(weight_grad);
  if (wanted[1] || wanted[2]) {
    ops::layer_norm_parameter_gradients(stream(), norm, Geometry::as(weight_grad, geometry.parameter_shape),
                                        Geometry::as(bias_grad, geometry.parameter_shape), output_gradient);
  }
  if (wanted[0])
    ops::layer_norm_input_gradient(stream(), norm, geometry.elements(input_grad), output_gradient);
  return {wanted[0] ? input_grad : Tensor(), wanted[1] ? weight_grad : Tensor(),
          wanted[2] ? bias_grad : Tensor()};
}

Triple layer_norm(const Tensor& input, at::IntArrayRef normalized, const Optional& weight,
                  const Optional& bias, double epsilon) {
  return forward(of_layers(input, normalized), input, weight, bias, epsilon, at::MemoryFormat::Contiguous);
}

Triple layer_norm_backward(const Tensor& grad, const Tensor& input, at::IntArrayRef normalized,
                           const Tensor& mean, const Tensor& scale, const Optional& weight,
                           const Optional& /*bias*/, std::array<bool, 3> wanted) {
  return backward(of_layers(input, normalized), grad, input, mean, scale, weight, wanted);
}

Triple group_norm(const Tensor& input, const Optional& weight, const Optional& bias, int64_t /*batch*/,
                  int64_t /*channels*/, int64_t /*pixels*/, int64_t groups, double epsilon) {
  return forward(of_groups(input, groups), input, weight, bias, epsilon, input.suggest_memory_format());
}

Triple group_norm_backward(const Tensor& grad, const Tensor& input, const Tensor& mean, const Tensor& scale,
                           const Optional& weight, int64_t /*batch*/, int64_t /*channels*/,
                           int64_t /*pixels*/, int64_t groups, std::array<bool, 3> wanted) {
  return backward(of_groups(input, groups), grad, input, mean, scale, weight, wanted);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  define(m, "native_layer_norm", layer_norm);
  define(m, "native_layer_norm_backward", layer_norm_backward);
  define(m, "native_group_norm", group_norm);
  define(m, "native_group_norm_backward", group_norm_backward);
}

}  // namespace pumice::pytorch
