#include "ops/elementwise/float8.h"

#include <cmath>

namespace pumice::ops {
namespace {

struct Float8Layout {
  /// The mantissa's bits.
  int places;
  /// The power of two that the code 1 stands for.
  int smallest;
  int largest_code;
  int sign;
  /// E2M1 has none, and gives negative zero.
  int nan;
};

Float8Layout layout_of(Float8 format) {
  constexpr Float8Layout kLayouts[] = {
      {3, -9, 0x7e, 0x80, 0x7f},  {2, -16, 0x7b, 0x80, 0x7f}, {3, -10, 0x7f, 0x80, 0x80},
      {2, -17, 0x7f, 0x80, 0x80}, {1, -1, 7, 8, 8},
  };
  return kLayouts[static_cast<size_t>(format)];
}

constexpr int kPowerBias = 127;
constexpr int kPowerNan = 0xff;

Value power_from_code(Value code) {
  const Value distance = abs(code - kPowerBias);
  const Value is_small = code < kPowerBias;
  Value power = 1.0;
  for (int bit = 1; bit < kPowerBias; bit *= 2) {
    const Value factor = where(is_small, std::ldexp(1.0, -bit), std::ldexp(1.0, bit));
    power = power * where((distance & bit) != 0, factor, 1.0);
  }
  // The smallest is subnormal, and a product may flush it.
  power = where(code == 0, std::ldexp(1.0, -kPowerBias), power);
  return where(code == kPowerNan, NAN, power);
}

Value code_of_power(Value number, bool saturates) {
  // From the smallest normal number up, this is the size over a power of two, and that power's code.
  const Value is_small = abs(number) < 1;
  Value size = abs(number) * where(is_small, std::ldexp(1.0, kPowerBias - 1), 1.0);
  Value code = where(is_small, 1, kPowerBias);
  for (int doublings = 64; doublings > 0; doublings /= 2) {
    const Value is_large = size >= std::ldexp(1.0, doublings);
    size = where(is_large, size * std::ldexp(1.0, -doublings), size);
    code = code + is_large * doublings;
  }
  const Value rounded = where(size <= 0.5, 0, code + (size >= 1.5));
  return where(number != number, kPowerNan, saturates ? min(rounded, kPowerNan - 1) : rounded).to(DType::U8);
}

}  // namespace

// A size is a whole number of the smallest, doubled some times. Each doubling adds 2^places to its code.

Value from_float8(Value code, Float8 format) {
  using graph::Op;
  if (format == Float8::E8M0) return power_from_code(code);
  const Float8Layout layout = layout_of(format);
  const Value size = code & (layout.sign - 1);
  const Value doublings = max(Expression::apply(Op::ShiftRight, {size, layout.places}), 1) - 1;
  Value magnitude = (size - doublings * (1 << layout.places)).to(DType::F32) *
                    Expression::apply(Op::ShiftLeft, {1, doublings}) * std::ldexp(1.0, layout.smallest);
  if (format == Float8::E5M2) {
    magnitude = where(size <= layout.largest_code, magnitude,
                      where(size == layout.largest_code + 1, INFINITY, magnitude * NAN));
  } else if (format != Float8::E2M1) {
    magnitude = where((format == Float8::E4M3 ? size : code) == layout.nan, NAN, magnitude);
  }
  return where(code < layout.sign, magnitude, -magnitude);
}

Value to_float8(Value number, Float8 format, bool saturates) {
  const Value real = number.to(DType::F32);
  if (format == Float8::E8M0) return code_of_power(real, saturates);
  const Float8Layout layout = layout_of(format);
  Value units = abs(real) * std::ldexp(1.0, -layout.smallest);
  Value skipped = 0.0;
  for (const int doublings : {16, 8, 4, 2, 1}) {
    const Value is_large = units >= std::ldexp(1.0, layout.places + doublings);
    units = where(is_large, units * std::ldexp(1.0, -doublings), units);
    skipped = skipped + is_large.to(DType::F32) * (doublings << layout.places);
  }
  const int largest = layout.largest_code + (saturates || format == Float8::E2M1 ? 0 : 1);
  const Value size = min(Expression::apply(graph::Op::Round, {units}) + skipped, largest);
  const Value code = where(real != real, layout.nan, size);
  Value has_sign = copysign(1, real) < 0;
  if (layout.nan == layout.sign) has_sign = has_sign & (code < layout.sign);
  if (layout.nan == layout.sign && format != Float8::E2M1) has_sign = has_sign & (code > 0);
  return where(has_sign, code + layout.sign, code).to(DType::U8);
}

}  // namespace pumice::ops
