#pragma once

#include "ops/linear_algebra/matrices.h"

namespace pumice::ops::linalg {

/// For the upper half of each matrix, the ratio of its largest singular value to its smallest. This is from a
/// few power iterations, so it is low, though rarely by more than `kConditionSlack` times. It is infinite or
/// NaN for a singular one.
void estimate_condition(Stream& stream, const View& out, const View& matrix);
inline constexpr int kConditionSlack = 8;

}  // namespace pumice::ops::linalg
