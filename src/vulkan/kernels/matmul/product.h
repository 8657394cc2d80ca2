#pragma once

#include "graph/port.h"
#include "vulkan/kernels/common/kernel_writer.h"
#include "vulkan/kernels/matmul/choice.h"

namespace pumice::vulkan {

/// What the ports `a`, `b` and `c` ask to have multiplied.
MatmulProblem describe_product(const graph::Port& a, const graph::Port& b, const graph::Port& c);

/// One dispatch. If K is split, `c` gets a batch for each slice.
Dispatch write_product(const graph::Port& a, const graph::Port& b, const graph::Port& c,
                       const MatmulProblem& problem, const MatmulChoice& choice, const Traits& device);

}  // namespace pumice::vulkan
