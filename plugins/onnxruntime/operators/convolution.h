#pragma once

#include "call.h"

namespace pumice::onnx {

/// The first output of a node that has Conv's attributes.
View convolved(const Call& call, const View& x, const View& weight, const std::optional<View>& bias);

}  // namespace pumice::onnx
