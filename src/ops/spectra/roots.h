#pragma once

#include "ops/map.h"

namespace pumice::ops {

/// exp(-2πi power / order), for an integer power from 0 to the order, with parts of the real `type`.
Value root_of_unity(Expression& at, Value power, int64_t order, DType type);

}  // namespace pumice::ops
