#pragma once

#include "call.h"

namespace pumice::onnx {

/// The pieces end to end along `dim`, in the dtype of one of the node's outputs. A shape stays on the host.
View concatenate(const Call& call, std::vector<View> pieces, int dim, size_t output = 0);
/// Likewise, without the empty ones, to which exporters give any shape.
View concatenate_filled(const Call& call, std::vector<View> pieces, int64_t axis);
/// Likewise, along a new dimension.
View stack(const Call& call, std::vector<View> pieces, int64_t axis, size_t output = 0);

}  // namespace pumice::onnx
