#pragma once

#include "cpu/kernels/kernels.h"

namespace pumice::cpu {

/// Whether a reduction only takes dot products of contiguous rows of floats, as a matrix times a vector does.
bool are_dots(const graph::Reduce& reduce, const graph::Reduce::Ports& ports);

/// Its kernel goes straight from memory to the sums. They have the bits that the general one's would.
std::unique_ptr<Kernel> lower_dots(const graph::Reduce& reduce, const graph::Reduce::Ports& ports,
                                   Lowering to);

}  // namespace pumice::cpu
