#pragma once

#include "call.h"

namespace pumice::onnx {

/// NumPy's `matmul`, in `dtype` or else in that of the operands.
View matrix_product(const Call& call, const View& a, const View& b, std::optional<DType> dtype = {});

}  // namespace pumice::onnx
