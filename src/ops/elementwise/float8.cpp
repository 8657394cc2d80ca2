#include "ops/elementwise/float8.h"

#include <cmath>

namespace pumice::ops {
namespace {

constexpr int kFloat8Sign = 0x80;
constexpr int kFloat8Nan = 0x7f;
constexpr int kFloat8Infinity = 0x7c;

int places_of(Float8 format) { return format == Float8::E4M3 ? 3 : 2; }
double smallest_of(Float8 format) { return std::ldexp(1.0, format == Float8::E4M3 ? -9 : -16); }

}  // namespace

// A size is a whole number of the smallest, doubled some times. Each doubling adds 2^places to its code.

Value from_float8(Value code, Float8 format) {
  using graph::Op;
  const int places = places_of(format);
  const Value size = code & (kFloat8Sign - 1);
  const Value doublings = max(Expression::apply(Op::ShiftRight, {size, places}), 1) - 1;
  const Value finite = (size - doublings * (1 << places)).to(DType::F32) *
                       Expression::apply(Op::ShiftLeft, {1, doublings}) * smallest_of(format);
  const Value magnitude =
      format == Float8::E4M3
          ? where(size == kFloat8Nan, NAN, finite)
          : where(size < kFloat8Infinity, finite, where(size == kFloat8Infinity, INFINITY, finite * NAN));
  return where(code < kFloat8Sign, magnitude, -magnitude);
}

Value to_float8(Value number, Float8 format, bool saturates) {
  const int places = places_of(format);
  const Value real = number.to(DType::F32);
  Value units = abs(real) * (1 / smallest_of(format));
  Value skipped = 0.0;
  for (const int doublings : {16, 8, 4, 2, 1}) {
    const Value is_large = units >= std::ldexp(1.0, places + doublings);
    units = where(is_large, units * std::ldexp(1.0, -doublings), units);
    skipped = skipped + is_large.to(DType::F32) * (doublings << places);
  }
  const int largest = format == Float8::E5M2 ? kFloat8Infinity : saturates ? kFloat8Nan - 1 : kFloat8Nan;
  const Value size = min(Expression::apply(graph::Op::Round, {units}) + skipped, largest);
  const Value code = where(real != real, kFloat8Nan, size);
  return where(copysign(1, real) < 0, code + kFloat8Sign, code).to(DType::U8);
}

}  // namespace pumice::ops
