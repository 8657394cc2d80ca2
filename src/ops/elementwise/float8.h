#pragma once

#include "ops/map.h"

// Floats of one byte. Kernels have no such type, so views of them are uint8.
namespace pumice::ops {

/// The first has no infinity: its largest exponent holds numbers too, and one NaN.
enum class Float8 : uint8_t { E4M3, E5M2 };

/// In float32.
Value from_float8(Value code, Float8 format);
/// Rounds to nearest even. If it `saturates`, what is too large for E4M3 becomes its largest, and not NaN.
Value to_float8(Value number, Float8 format, bool saturates);

}  // namespace pumice::ops
