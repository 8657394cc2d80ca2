// Elementwise arithmetic, comparison and logic.

#include <ATen/ScalarOps.h>

#include "dispatch/pointwise.h"
#include "ops/elementwise/formulas.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;

Value divide_rounding(Value a, Value b, std::optional<std::string_view> mode) {
  if (!mode) return a / b;
  return mode == "floor" ? ops::floor_divide(a, b) : trunc(a / b);
}

Value clamp(Value x, std::optional<Value> low, std::optional<Value> high) {
  if (low) x = max(x, *low);
  return high ? min(x, *high) : x;
}

void power_of_number(const Outputs& outputs, const Tensor& base, const at::Scalar& exponent) {
  const View out = view_of(outputs[0]);
  const DType type = dtype_of(at::result_type(base, exponent));
  const Scalar power = scalar_of(exponent);
  ops::map(stream(), "pow", out, [&](Expression& element) {
    const Value x = read(element, base, type);
    const std::optional<Value> simple = ops::simple_power(x, power);
    return simple ? *simple : ops::function("pow")({x, element.argument(power, type)});
  });
}

void number_to_power(const Outputs& outputs, const at::Scalar& base, const Tensor& exponent) {
  const View out = view_of(outputs[0]);
  ops::map(stream(), "pow", out, [&](Expression& element) {
    const Value power = read(element, exponent, out.dtype);
    return ops::function("pow")({element.argument(scalar_of(base), out.dtype), power});
  });
}

Tensor choose(const Tensor& condition, const Tensor& a, const Tensor& b) {
  TORCH_CHECK(condition.scalar_type() == at::kBool || condition.scalar_type() == at::kByte,
              "where expected condition to be a boolean tensor, but got a tensor with dtype ",
              condition.scalar_type());
  const Tensor result = empty_for({condition, a, b}, at::result_type(a, b));
  const View out = view_of(result);
  ops::map(stream(), "where", out, [&](Expression& element) {
    const Value test = read(element, condition, DType::Bool);
    const Value if_true = read(element, a, out.dtype);
    return where(test, if_true, read(element, b, out.dtype));
  });
  return result;
}

template <class TensorMeta, class ScalarMeta>
void comparison(torch::Library& library, const char* tensor_form, const char* scalar_form,
                Value (*formula)(Value, Value)) {
  // Unlike arithmetic, a comparison first rounds a number to the tensor's dtype.
  const auto compare = [formula](Value a, Value b) {
    if (is_complex(a.type()) || is_complex(b.type())) return formula(a, b);
    const DType narrower = std::min(a.type(), b.type());
    const Value left = a.to(narrower);
    return formula(left, b.to(narrower));
  };
  pointwise<TensorMeta>(library, tensor_form, compare);
  pointwise<ScalarMeta>(library, scalar_form, compare);
}

/// Python's shifts are operators of their own, which PyTorch does not compose from the named ones.
template <class Amount>
void shift_operators(torch::Library& library, std::string_view overload) {
  const auto add = [&](const char* name, auto kernel) {
    library.impl(c10::str(name, '.', overload).c_str(), +kernel);
  };
  add("__lshift__", [](const Tensor& x, const Amount& by) { return x.bitwise_left_shift(by); });
  add("__rshift__", [](const Tensor& x, const Amount& by) { return x.bitwise_right_shift(by); });
  add("__ilshift__", [](Tensor& x, const Amount& by) -> Tensor& { return x.bitwise_left_shift_(by); });
  add("__irshift__", [](Tensor& x, const Amount& by) -> Tensor& { return x.bitwise_right_shift_(by); });
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  pointwise<Lenient<structured_add_Tensor>>(m, "add.Tensor",
                                            [](Value a, Value b, Value alpha) { return a + alpha * b; });
  pointwise<Lenient<structured_sub_Tensor>>(m, "sub.Tensor",
                                            [](Value a, Value b, Value alpha) { return a - alpha * b; });
  pointwise<Lenient<structured_mul_Tensor>>(m, "mul.Tensor");
  pointwise<Lenient<structured_div_Tensor>>(m, "div.Tensor");
  pointwise<structured_div_Tensor_mode>(m, "div.Tensor_mode", divide_rounding);
  pointwise<Promoting>(m, "floor_divide");
  pointwise<structured_fmod_Tensor>(m, "fmod.Tensor");
  pointwise<structured_remainder_Tensor>(m, "remainder.Tensor");
  define(m, "remainder.Scalar_Tensor",
         [](const at::Scalar& a, const Tensor& b) {
           return at::remainder(at::native::wrapped_scalar_tensor(a), b);
         },
         {.keeps_dtype = false});
  pointwise<structured_pow_Tensor_Tensor>(m, "pow.Tensor_Tensor");
  structured<structured_pow_Tensor_Scalar>(m, "pow.Tensor_Scalar", power_of_number);
  structured<structured_pow_Scalar>(m, "pow.Scalar", number_to_power);
  pointwise<Lenient<structured_addcmul>>(
      m, "addcmul", [](Value x, Value a, Value b, Value scale) { return x + scale * a * b; });
  pointwise<Lenient<structured_addcdiv>>(
      m, "addcdiv", [](Value x, Value a, Value b, Value scale) { return x + scale * a / b; });
  pointwise<Lenient<structured_lerp_Scalar>>(m, "lerp.Scalar");
  pointwise<structured_lerp_Tensor>(m, "lerp.Tensor");

  pointwise<structured_gcd>(m, "gcd");
  pointwise<structured_lcm>(m, "lcm");
  pointwise<structured_atan2>(m, "atan2");
  pointwise<structured_hypot>(m, "hypot");
  pointwise<structured_copysign_Tensor>(m, "copysign.Tensor");

  pointwise<structured_fmax>(m, "fmax");
  pointwise<structured_fmin>(m, "fmin");
  pointwise<structured_maximum>(m, "maximum");
  pointwise<structured_minimum>(m, "minimum");
  pointwise<structured_clamp>(m, "clamp", clamp);
  pointwise<structured_clamp_Tensor>(m, "clamp.Tensor", clamp);
  pointwise<structured_clamp_min>(m, "clamp_min", "maximum");
  pointwise<structured_clamp_min_Tensor>(m, "clamp_min.Tensor", "maximum");
  pointwise<structured_clamp_max>(m, "clamp_max", "minimum");
  pointwise<structured_clamp_max_Tensor>(m, "clamp_max.Tensor", "minimum");
  define(m, "where.self", choose, {.keeps_dtype = false});

  comparison<structured_eq_Tensor, structured_eq_Scalar>(m, "eq.Tensor", "eq.Scalar", graph::operator==);
  comparison<structured_ne_Tensor, structured_ne_Scalar>(m, "ne.Tensor", "ne.Scalar", graph::operator!=);
  comparison<structured_lt_Tensor, structured_lt_Scalar>(m, "lt.Tensor", "lt.Scalar", graph::operator<);
  comparison<structured_le_Tensor, structured_le_Scalar>(m, "le.Tensor", "le.Scalar", graph::operator<=);
  comparison<structured_gt_Tensor, structured_gt_Scalar>(m, "gt.Tensor", "gt.Scalar", graph::operator>);
  comparison<structured_ge_Tensor, structured_ge_Scalar>(m, "ge.Tensor", "ge.Scalar", graph::operator>=);
  pointwise<Testing>(m, "isnan");
  pointwise<Testing>(m, "isposinf", [](Value x) { return x == INFINITY; });
  pointwise<Testing>(m, "isneginf", [](Value x) { return x == -INFINITY; });

  pointwise<structured_bitwise_and_Tensor>(m, "bitwise_and.Tensor");
  pointwise<structured_bitwise_or_Tensor>(m, "bitwise_or.Tensor");
  pointwise<structured_bitwise_xor_Tensor>(m, "bitwise_xor.Tensor");
  pointwise<structured_bitwise_left_shift_Tensor>(m, "bitwise_left_shift.Tensor", "shift_left");
  pointwise<structured_bitwise_right_shift_Tensor>(m, "bitwise_right_shift.Tensor", "shift_right");
  shift_operators<Tensor>(m, "Tensor");
  shift_operators<at::Scalar>(m, "Scalar");
  pointwise<structured_bitwise_not>(m, "bitwise_not");
  pointwise<Testing>(m, "logical_and");
  pointwise<Testing>(m, "logical_or");
  pointwise<Testing>(m, "logical_xor");
  pointwise<Testing>(m, "logical_not");
}

}  // namespace pumice::pytorch
