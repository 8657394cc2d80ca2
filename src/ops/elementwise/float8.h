#pragma once

#include "ops/map.h"

// Floats of one byte or less. Kernels have no such type, so views of them are uint8.
namespace pumice::ops {

enum class Float8 : uint8_t {
  E4M3,  ///< Has no infinity: its largest exponent holds numbers too, and one NaN.
  E5M2,
  /// These two have no infinity either, and their NaN takes the place of negative zero.
  E4M3UnsignedZero,
  E5M2UnsignedZero,
  E2M1,  ///< Has four bits, and only numbers.
  E8M0,  ///< A power of two, or NaN.
};

/// In float32.
Value from_float8(Value code, Float8 format);
/// Rounds to nearest even, but for E8M0, where a tie goes up. If it `saturates`, what is too large becomes
/// the largest, and not infinity or NaN.
Value to_float8(Value number, Float8 format, bool saturates);

}  // namespace pumice::ops
