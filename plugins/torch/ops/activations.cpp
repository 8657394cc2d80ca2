#include "dispatch/pointwise.h"
#include "ops/elementwise/formulas.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;

bool uses_tanh(std::string_view approximate) {
  TORCH_CHECK(approximate == "none" || approximate == "tanh",
              "approximate argument must be either none or tanh.");
  return approximate == "tanh";
}

std::tuple<Tensor, Tensor> log_sigmoid_forward(const Tensor& self) {
  const Tensor out = at::empty_like(self);
  ops::map(stream(), "log_sigmoid", view_of(out),
           [&](Expression& element) { return ops::log_sigmoid(element.read(view_of(self))); });
  // The second result is scratch for the CPU's backward pass.
  return {out, at::empty({0}, self.options())};
}

Tensor log_sigmoid_backward(const Tensor& grad, const Tensor& self) {
  const Tensor out = empty_for({grad, self}, self.scalar_type());
  ops::map(stream(), "log_sigmoid_backward", view_of(out), [&](Expression& element) {
    return ops::function("logsigmoid_backward")({element.read(view_of(grad)), element.read(view_of(self))});
  });
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  pointwise<Lenient<Promoting>>(m, "relu");
  pointwise<structured_threshold>(
      m, "threshold", [](Value x, Value limit, Value value) { return where(x <= limit, value, x); });
  pointwise<Lenient<structured_threshold_backward>>(m, "threshold_backward");
  pointwise<Promoting>(m, "hardtanh", "clamp");
  pointwise<Promoting>(m, "hardtanh_backward");
  pointwise<Promoting>(m, "hardswish");
  pointwise<Promoting>(m, "hardswish_backward");
  pointwise<structured_leaky_relu>(m, "leaky_relu");
  pointwise<structured_leaky_relu_backward>(m, "leaky_relu_backward");
  pointwise<structured_hardsigmoid>(m, "hardsigmoid");
  pointwise<structured_hardsigmoid_backward>(m, "hardsigmoid_backward");
  pointwise<structured_sigmoid>(m, "sigmoid");
  pointwise<structured_sigmoid_backward>(m, "sigmoid_backward");
  pointwise<structured_tanh_backward>(m, "tanh_backward");
  pointwise<structured_silu>(m, "silu");
  pointwise<structured_silu_backward>(m, "silu_backward");
  pointwise<structured_mish>(m, "mish");
  pointwise<structured_elu>(m, "elu");
  pointwise<structured_elu_backward>(m, "elu_backward");
  pointwise<structured_softplus_backward>(m, "softplus_backward");
  pointwise<Promoting>(m, "mish_backward");
  pointwise<structured_softplus>(m, "softplus", [](Value x, Value beta, Value threshold) {
    return where(x * beta > threshold, x, ops::softplus(x * beta) / beta);
  });
  pointwise<structured_gelu>(m, "gelu", [](Value x, std::string_view approximate) {
    return ops::function(uses_tanh(approximate) ? "gelu_tanh" : "gelu")({x});
  });
  pointwise<structured_gelu_backward>(
      m, "gelu_backward", [](Value grad, Value x, std::string_view approximate) {
        return ops::function(uses_tanh(approximate) ? "gelu_tanh_backward" : "gelu_backward")({grad, x});
      });
  define(m, "log_sigmoid_forward", log_sigmoid_forward);
  define(m, "log_sigmoid_backward", log_sigmoid_backward);
}

}  // namespace pumice::pytorch
