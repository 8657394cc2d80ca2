#pragma once

#include "graph/port.h"
#include "vulkan/kernels/common/kernel_writer.h"
#include "vulkan/kernels/matmul/choice.h"

namespace pumice::vulkan {

/// The axes of an operand's port. A result has columns in place of depth.
enum ProductAxis : uint8_t { kBatch, kRow, kDepth, kColumn = kDepth };

/// What the ports `a`, `b` and `c` ask to have multiplied.
MatmulProblem describe_product(const graph::Port& a, const graph::Port& b, const graph::Port& c);

/// One dispatch. If K is split, `c` gets a batch for each slice.
Dispatch write_product(const graph::Port& a, const graph::Port& b, const graph::Port& c,
                       const MatmulProblem& problem, const MatmulChoice& choice, const Traits& device);

/// Writes the port `name`, and the functions of loader.glsl, which bring `rows` of it at a time into shared
/// memory, `step` deep.
void write_loader(KernelWriter& out, const std::string& name, const graph::Port& operand, int64_t rows,
                  int64_t step);

}  // namespace pumice::vulkan
