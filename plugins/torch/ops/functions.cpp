// The elementary functions.

#include "dispatch/pointwise.h"
#include "ops/elementwise/complex_functions.h"

namespace pumice::pytorch {

namespace {

void assert_later(const Tensor& self, std::string_view message) {
  TORCH_CHECK(self.numel() == 1, "_assert_async: expected one element, but got ", self.numel());
  const View test = view_of(self);
  ops::for_each(stream(), "assert", test, [&](Expression& at) { at.fault_if(!at.read(test), message); });
}

Tensor from_two_reals(const Tensor& a, const Tensor& b, Value (*formula)(Value, Value)) {
  TORCH_CHECK(a.is_floating_point() && a.scalar_type() != at::kBFloat16,
              "Expected both inputs to be Half, Float or Double tensors but got ", a.scalar_type(), " and ",
              b.scalar_type());
  TORCH_CHECK(a.dtype() == b.dtype(), "Expected object of scalar type ", a.scalar_type(),
              " but got scalar type ", b.scalar_type(), " for second argument");
  const Tensor out = empty_for({a, b}, c10::toComplexType(a.scalar_type()));
  ops::map(stream(), "complex", view_of(out), [&](Expression& at) {
    const Value first = read(at, a, dtype_of(a.scalar_type()));
    return formula(first, read(at, b, dtype_of(b.scalar_type())));
  });
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  using namespace at::meta;

  pointwise<Lenient<structured_neg>>(m, "neg");
  pointwise<Measuring>(m, "abs");
  pointwise<Turning>(m, "angle");
  pointwise<structured_sign>(m, "sign");
  pointwise<structured_sgn>(m, "sgn", "sign");
  pointwise<structured_floor>(m, "floor");
  pointwise<structured_ceil>(m, "ceil");
  pointwise<structured_round>(m, "round");
  pointwise<structured_trunc>(m, "trunc");
  pointwise<structured_frac>(m, "frac");
  pointwise<structured_reciprocal>(m, "reciprocal");
  pointwise<Lenient<structured_sqrt>>(m, "sqrt");
  pointwise<structured_rsqrt>(m, "rsqrt");
  pointwise<structured_exp>(m, "exp");
  pointwise<structured_expm1>(m, "expm1");
  pointwise<structured_log>(m, "log");
  pointwise<structured_log1p>(m, "log1p");
  pointwise<structured_log2>(m, "log2");
  pointwise<structured_log10>(m, "log10");
  pointwise<structured_sin>(m, "sin");
  pointwise<structured_cos>(m, "cos");
  pointwise<structured_tan>(m, "tan");
  pointwise<structured_tanh>(m, "tanh");
  pointwise<structured_erf>(m, "erf");
  pointwise<structured_asin>(m, "asin");
  pointwise<structured_acos>(m, "acos");
  pointwise<structured_atan>(m, "atan");
  pointwise<structured_sinh>(m, "sinh");
  pointwise<structured_cosh>(m, "cosh");
  pointwise<structured_asinh>(m, "asinh");
  pointwise<structured_acosh>(m, "acosh");
  pointwise<structured_atanh>(m, "atanh");
  pointwise<structured_exp2>(m, "exp2");
  pointwise<Testing>(m, "signbit");
  define(m, "complex", [](const Tensor& a, const Tensor& b) { return from_two_reals(a, b, graph::complex); },
         {.keeps_dtype = false});
  define(m, "polar",
         [](const Tensor& a, const Tensor& b) { return from_two_reals(a, b, ops::on_complex::polar); },
         {.keeps_dtype = false});
  register_kernel(m, "_assert_async.msg", [](Arguments given, Outputs& /*none*/) {
    assert_later(given[0].toTensor(), given[1].toStringView());
  });
  register_kernel(m, "_assert_async", [](Arguments given, Outputs& /*none*/) {
    assert_later(given[0].toTensor(), "an assertion failed");
  });
  pointwise<Floating>(m, "logit", [](Value x, std::optional<Value> margin) {
    if (margin) x = where(x < *margin, *margin, min(x, 1 - *margin));
    return ops::function("logit")({x});
  });
}

}  // namespace pumice::pytorch
