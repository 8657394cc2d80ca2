#pragma once

#include "cpu/simd/multiply.h"

/// Intel's AMX, which multiplies tiles of bfloat16 and sums in float32. Highway does not cover it.
namespace pumice::cpu::simd {

/// Whether the processor has them, and this build can use them.
bool has_matrix_units();

/// Only once the system has allowed them: see `enable_matrix_registers`.
Multiplier matrix_unit_multiplier();

}  // namespace pumice::cpu::simd
