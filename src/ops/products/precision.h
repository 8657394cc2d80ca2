#pragma once

#include "base/settings.h"

namespace pumice::ops {

/// What a front end asks of a float32 product. Tf32 lets a device keep fewer of the operands' bits, though no
/// fewer than TensorFloat-32 does. PUMICE_TF32 decides for AsSet, and can forbid it for all.
enum class Precision : uint8_t { AsSet, Full, Tf32 };

inline bool may_round(Precision precision) {
  return precision != Precision::Full && settings().tf32.value_or(precision == Precision::Tf32);
}

}  // namespace pumice::ops
