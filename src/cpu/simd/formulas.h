#pragma once

// The rows of the operation table, and casts, on single elements. None traps or is undefined, whatever it is
// given, because the lanes that a ragged strip does not use hold anything.

#include <cmath>
#include <concepts>
#include <limits>

#include "cpu/simd/elements.h"
#include "graph/operations.h"

namespace pumice::cpu::simd {

using graph::Op;

template <std::integral T>
T power(T base, T exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? power<T>(base, exponent & 1) : 0;
  std::make_unsigned_t<T> result = 1;
  for (std::make_unsigned_t<T> square = base; exponent > 0; exponent >>= 1, square *= square) {
    if ((exponent & 1) != 0) result *= square;
  }
  return static_cast<T>(result);
}

/// Integers wrap, and division by zero gives zero.
template <Op kOp, std::integral T>
auto evaluate(T a, T b) {
  using enum Op;
  using Bits = std::make_unsigned_t<T>;
  const auto x = static_cast<Bits>(a);
  const auto y = static_cast<Bits>(b);
  const Bits count = y % std::numeric_limits<Bits>::digits;
  // clang-format off
  if constexpr (kOp == Add) return T(x + y);
  else if constexpr (kOp == Subtract) return T(x - y);
  else if constexpr (kOp == Multiply) return T(x * y);
  else if constexpr (kOp == Divide) return b == 0 ? T(0) : b == -1 ? T(0 - x) : T(a / b);
  else if constexpr (kOp == Modulo) return b == 0 || b == -1 ? T(0) : T(a % b);
  else if constexpr (kOp == Power) return power(a, b);
  else if constexpr (kOp == Maximum) return a > b ? a : b;
  else if constexpr (kOp == Minimum) return a < b ? a : b;
  else if constexpr (kOp == Negate) return T(0 - x);
  else if constexpr (kOp == Absolute) return T(a < 0 ? 0 - x : x);
  else if constexpr (kOp == Floor || kOp == Ceil || kOp == Round || kOp == Truncate) return a;
  else if constexpr (kOp == And) return T(x & y);
  else if constexpr (kOp == Or) return T(x | y);
  else if constexpr (kOp == Xor) return T(x ^ y);
  else if constexpr (kOp == ShiftLeft) return T(x << count);
  else if constexpr (kOp == ShiftRight) return T(a >> count);
  else if constexpr (kOp == Not) return T(~x);
  else if constexpr (kOp == Equal) return int32_t{a == b};
  else if constexpr (kOp == NotEqual) return int32_t{a != b};
  else if constexpr (kOp == Less) return int32_t{a < b};
  else if constexpr (kOp == LessEqual) return int32_t{a <= b};
  else if constexpr (kOp == Within) return int32_t{x < y};
  // clang-format on
}

/// Like the above, this returns void for an operation that does not take the type.
template <Op kOp, std::floating_point T>
auto evaluate(T a, T b) {
  using enum Op;
  // clang-format off
  if constexpr (kOp == Add) return a + b;
  else if constexpr (kOp == Subtract) return a - b;
  else if constexpr (kOp == Multiply) return a * b;
  else if constexpr (kOp == Divide) return a / b;
  else if constexpr (kOp == Modulo) return std::fmod(a, b);
  else if constexpr (kOp == Power) return std::pow(a, b);
  else if constexpr (kOp == Maximum) return ((a > b) | std::isnan(a)) ? a : b;
  else if constexpr (kOp == Minimum) return ((a < b) | std::isnan(a)) ? a : b;
  else if constexpr (kOp == CopySign) return std::copysign(a, b);
  else if constexpr (kOp == Negate) return -a;
  else if constexpr (kOp == Absolute) return std::abs(a);
  else if constexpr (kOp == Floor) return std::floor(a);
  else if constexpr (kOp == Ceil) return std::ceil(a);
  else if constexpr (kOp == Round) return std::nearbyint(a);
  else if constexpr (kOp == Truncate) return std::trunc(a);
  else if constexpr (kOp == Sqrt) return std::sqrt(a);
  else if constexpr (kOp == Exp) return std::exp(a);
  else if constexpr (kOp == Expm1) return std::expm1(a);
  else if constexpr (kOp == Log) return std::log(a);
  else if constexpr (kOp == Log1p) return std::log1p(a);
  else if constexpr (kOp == Sin) return std::sin(a);
  else if constexpr (kOp == Cos) return std::cos(a);
  else if constexpr (kOp == Tanh) return std::tanh(a);
  else if constexpr (kOp == Erf) return std::erf(a);
  else if constexpr (kOp == Equal) return int32_t{a == b};
  else if constexpr (kOp == NotEqual) return int32_t{a != b};
  else if constexpr (kOp == Less) return int32_t{a < b};
  else if constexpr (kOp == LessEqual) return int32_t{a <= b};
  // clang-format on
}

/// A float that is out of an integer's range gives its lowest value, as on x86. Narrow integers then wrap.
template <DType kTo, class From>
Held<kTo> convert(From x) {
  using To = Held<kTo>;
  if constexpr (kTo == DType::Bool) {
    return x != 0;
  } else if constexpr (kTo == DType::F16) {
    return from_float16(to_float16(static_cast<float>(x)));
  } else if constexpr (is_float(kTo) || std::integral<From>) {
    static_assert(kTo != DType::BF16, "the machine rounds those itself");
    return static_cast<Stored<kTo>>(x);  // NOLINT(bugprone-signed-char-misuse)
  } else {
    constexpr auto kLowest = static_cast<From>(std::numeric_limits<To>::min());
    return convert<kTo>(static_cast<To>(std::abs(x) < -kLowest ? x : kLowest));
  }
}

}  // namespace pumice::cpu::simd
