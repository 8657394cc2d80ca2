#include "dispatch/pointwise.h"
#include "ops/elementwise/formulas.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;
using namespace ops;

bool uses_tanh(std::string_view approximate) {
  TORCH_CHECK(approximate == "none" || approximate == "tanh",
              "approximate argument must be either none or tanh.");
  return approximate == "tanh";
}

Value gelu(Value x, std::string_view approximate) {
  return x * (uses_tanh(approximate) ? approximate_normal_cdf(x) : normal_cdf(x));
}

Value gelu_backward(Value grad, Value x, std::string_view approximate) {
  if (uses_tanh(approximate)) return grad * (approximate_normal_cdf(x) + x * approximate_normal_pdf(x));
  return grad * (normal_cdf(x) + x * normal_pdf(x));
}

Value elu_backward(Value grad, Value alpha, Value scale, Value input_scale, bool is_result, Value x) {
  const Value slope = is_result ? x + alpha * scale : alpha * scale * exp(x * input_scale);
  return grad * where(x <= 0, input_scale * slope, scale);
}

Value softplus_backward(Value grad, Value x, Value beta, Value threshold) {
  return where(x * beta > threshold, grad, grad * sigmoid(x * beta));
}

Value silu_backward(Value grad, Value x) {
  const Value gate = sigmoid(x);
  return grad * gate * (1 + x * (1 - gate));
}

Value hardswish_backward(Value grad, Value x) {
  return where(x <= -3, 0, where(x < 3, grad * (x / 3 + 0.5), grad));
}

std::tuple<Tensor, Tensor> log_sigmoid_forward(const Tensor& self) {
  const Tensor out = at::empty_like(self);
  ops::map(stream(), "log_sigmoid", view_of(out),
           [&](Expression& element) { return log_sigmoid(element.read(view_of(self))); });
  // The second result is scratch for the CPU's backward pass.
  return {out, at::empty({0}, self.options())};
}

Tensor log_sigmoid_backward(const Tensor& grad, const Tensor& self) { return grad * at::sigmoid(-self); }

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  pointwise<Lenient<Promoting>>(m, "relu", relu);
  pointwise<structured_threshold>(
      m, "threshold", [](Value x, Value limit, Value value) { return where(x <= limit, value, x); });
  pointwise<Lenient<structured_threshold_backward>>(
      m, "threshold_backward", [](Value grad, Value x, Value limit) { return where(x <= limit, 0, grad); });
  pointwise<structured_leaky_relu>(m, "leaky_relu", ops::leaky_relu);
  pointwise<structured_leaky_relu_backward>(m, "leaky_relu_backward", [](Value grad, Value x, Value slope) {
    return where(x > 0, grad, grad * slope);
  });
  pointwise<Promoting>(m, "hardtanh", ops::clamp);
  pointwise<Promoting>(m, "hardtanh_backward", [](Value grad, Value x, Value low, Value high) {
    return where((x <= low) | (x >= high), 0, grad);
  });
  pointwise<structured_hardsigmoid>(m, "hardsigmoid", hard_sigmoid);
  pointwise<structured_hardsigmoid_backward>(
      m, "hardsigmoid_backward", [](Value grad, Value x) { return where(abs(x) < 3, grad / 6, 0); });
  pointwise<Promoting>(m, "hardswish", hard_swish);
  pointwise<Promoting>(m, "hardswish_backward", hardswish_backward);

  pointwise<structured_sigmoid>(m, "sigmoid", sigmoid);
  pointwise<structured_sigmoid_backward>(m, "sigmoid_backward",
                                         [](Value grad, Value y) { return grad * (1 - y) * y; });
  pointwise<structured_tanh_backward>(m, "tanh_backward",
                                      [](Value grad, Value y) { return grad * (1 - y * y); });
  pointwise<structured_silu>(m, "silu", [](Value x) { return x / (1 + exp(-x)); });
  pointwise<structured_silu_backward>(m, "silu_backward", silu_backward);
  pointwise<structured_gelu>(m, "gelu", gelu);
  pointwise<structured_gelu_backward>(m, "gelu_backward", gelu_backward);
  pointwise<structured_elu>(m, "elu", elu);
  pointwise<structured_elu_backward>(m, "elu_backward", elu_backward);
  pointwise<structured_softplus>(m, "softplus", softplus);
  pointwise<structured_softplus_backward>(m, "softplus_backward", softplus_backward);
  define(m, "log_sigmoid_forward", log_sigmoid_forward);
  define(m, "log_sigmoid_backward", log_sigmoid_backward);
}

}  // namespace pumice::pytorch
