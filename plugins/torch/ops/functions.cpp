// Elementwise functions of one tensor.

#include "dispatch/pointwise.h"
#include "ops/elementwise/formulas.h"
#include "ops/elementwise/special_functions.h"

namespace pumice::pytorch {

namespace {

void assert_later(const Tensor& self, std::string_view message) {
  TORCH_CHECK(self.numel() == 1, "_assert_async: expected one element, but got ", self.numel());
  const View test = view_of(self);
  ops::for_each(stream(), "assert", test, [&](Expression& at) { at.fault_if(!at.read(test), message); });
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  using namespace at::meta;
  using namespace std::numbers;
  using graph::Op;

  pointwise<Lenient<structured_neg>>(m, "neg", unary<Op::Negate>);
  pointwise<Promoting>(m, "abs", unary<Op::Absolute>);
  pointwise<structured_sign>(m, "sign", ops::sign);
  pointwise<structured_sgn>(m, "sgn", ops::sign);
  pointwise<structured_floor>(m, "floor", unary<Op::Floor>);
  pointwise<structured_ceil>(m, "ceil", unary<Op::Ceil>);
  pointwise<structured_round>(m, "round", unary<Op::Round>);
  pointwise<structured_trunc>(m, "trunc", unary<Op::Truncate>);
  pointwise<structured_frac>(m, "frac", [](Value x) { return x - trunc(x); });
  pointwise<structured_reciprocal>(m, "reciprocal", [](Value x) { return 1 / x; });
  pointwise<Lenient<structured_sqrt>>(m, "sqrt", unary<Op::Sqrt>);
  pointwise<structured_rsqrt>(m, "rsqrt", [](Value x) { return 1 / sqrt(x); });
  pointwise<structured_exp>(m, "exp", unary<Op::Exp>);
  pointwise<structured_expm1>(m, "expm1", unary<Op::Expm1>);
  pointwise<structured_log>(m, "log", unary<Op::Log>);
  pointwise<structured_log1p>(m, "log1p", unary<Op::Log1p>);
  pointwise<structured_log2>(m, "log2", [](Value x) { return log(x) / ln2; });
  pointwise<structured_log10>(m, "log10", [](Value x) { return log(x) / ln10; });
  pointwise<structured_sin>(m, "sin", unary<Op::Sin>);
  pointwise<structured_cos>(m, "cos", unary<Op::Cos>);
  pointwise<structured_tan>(m, "tan", ops::tan);
  pointwise<structured_tanh>(m, "tanh", unary<Op::Tanh>);
  pointwise<structured_erf>(m, "erf", unary<Op::Erf>);
  pointwise<structured_asin>(m, "asin", ops::asin);
  pointwise<structured_acos>(m, "acos", ops::acos);
  pointwise<structured_atan>(m, "atan", ops::atan);
  pointwise<structured_sinh>(m, "sinh", ops::sinh);
  pointwise<structured_cosh>(m, "cosh", ops::cosh);
  pointwise<structured_asinh>(m, "asinh", ops::asinh);
  pointwise<structured_acosh>(m, "acosh", ops::acosh);
  pointwise<structured_atanh>(m, "atanh", ops::atanh);
  pointwise<structured_exp2>(m, "exp2", ops::exp2);
  pointwise<structured_erfc>(m, "erfc", ops::erfc);
  pointwise<structured_special_erfcx>(m, "special_erfcx", ops::erfcx);
  pointwise<structured_erfinv>(m, "erfinv", ops::erfinv);
  pointwise<structured_lgamma>(m, "lgamma", ops::lgamma);
  pointwise<structured_digamma>(m, "digamma", ops::digamma);
  pointwise<Testing>(m, "signbit", ops::has_sign_bit);
  register_kernel(m, "_assert_async.msg", [](Arguments given, Outputs& /*none*/) {
    assert_later(given[0].toTensor(), given[1].toStringView());
  });
  register_kernel(m, "_assert_async", [](Arguments given, Outputs& /*none*/) {
    assert_later(given[0].toTensor(), "an assertion failed");
  });
  pointwise<Floating>(m, "logit", [](Value x, std::optional<Value> margin) {
    if (margin) x = where(x < *margin, *margin, min(x, 1 - *margin));
    return log(x / (1 - x));
  });
}

}  // namespace pumice::pytorch
