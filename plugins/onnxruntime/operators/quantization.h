#pragma once

#include "call.h"

namespace pumice::onnx {

/// As uint8 over the range of `x`: the codes, their scale and their zero point.
std::array<View, 3> quantize_dynamically(const Call& call, const View& x);

/// One of the 4-bit integers in a vector of bytes, whose dtype gives their sign. See Operand.
Value read_nibble(Expression& at, const View& bytes, Value position);

}  // namespace pumice::onnx
