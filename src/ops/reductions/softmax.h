#pragma once

#include "ops/map.h"

namespace pumice::ops {

enum class Softmax : uint8_t { Plain, Log };

void softmax(Stream& stream, Softmax form, const View& out, const View& input, int dim);
/// `output` is what the forward pass gave.
void softmax_backward(Stream& stream, Softmax form, const View& input_gradient, const View& output_gradient,
                      const View& output, int dim);

}  // namespace pumice::ops
