#pragma once

#include "call.h"

namespace pumice::onnx {

/// As uint8 over the range of `x`: the codes, their scale and their zero point.
std::array<View, 3> quantize_dynamically(const Call& call, const View& x);

}  // namespace pumice::onnx
