#pragma once

#include <optional>

#include "cpu/simd/multiply.h"

/// Products of narrow types, on instructions that multiply two neighbours along k at once.
namespace pumice::cpu::simd {

/// Nothing if the processor has no such instruction for this type.
std::optional<Multiplier> pair_multiplier(DType operands);

/// Makes `count` rows of pairs out of twice as many rows of `width` values, which are in the type of the
/// sums.
void pair_up(const void* values, void* pairs, int64_t count, int64_t width, DType packed);

}  // namespace pumice::cpu::simd
