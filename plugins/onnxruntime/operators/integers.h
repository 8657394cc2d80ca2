#pragma once

#include "call.h"
#include "operators/composition.h"

namespace pumice::onnx {

/// A tensor of 8-bit codes, which stand for `scale * (code - zero_point)`.
struct Coded {
  Operand codes;
  Operand scale;
  Operand zero_point;
};

/// The matrix product, summed in integers and then scaled.
Operand scaled_product(Composition& parts, const Coded& a, const Coded& b);

/// Bytes less their zero points, which broadcast. They fit in 16 bits, and processors multiply those in
/// pairs.
View centred(const Call& call, const View& codes, const std::optional<View>& zero_points);

}  // namespace pumice::onnx
