#pragma once

#include "call.h"

namespace pumice::onnx {

/// The pieces end to end along `dim`, in the dtype of the node's first output.
View concatenate(const Call& call, const std::vector<View>& pieces, int dim);

}  // namespace pumice::onnx
