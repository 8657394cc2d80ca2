#pragma once

#include "call.h"

namespace pumice::onnx {

/// NumPy's `matmul`, in the dtype of the operands.
View matrix_product(const Call& call, const View& a, const View& b);

}  // namespace pumice::onnx
