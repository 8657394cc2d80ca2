#pragma once

#include "call.h"

namespace pumice::onnx {

/// `x` over the root mean square of its dimensions from `first_dim` on, times the input `weight`.
View rms_normalized(const Call& call, const View& x, int first_dim, size_t weight, float epsilon);

}  // namespace pumice::onnx
