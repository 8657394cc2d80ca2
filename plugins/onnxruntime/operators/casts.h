#pragma once

#include "call.h"

namespace pumice::onnx {

/// The number that an element of `operand` stands for, even if it is coded.
Value number_of(const Operand& operand, Value element);
/// The element of the node's output that stands for `number`.
Value element_for(const Node& node, Value number);

}  // namespace pumice::onnx
