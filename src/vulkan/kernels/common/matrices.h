#pragma once

#include <optional>

#include "vulkan/device/traits.h"
#include "vulkan/kernels/common/kernel_writer.h"

namespace pumice::vulkan {

/// The product that a subgroup of the device does on operands of this type, if it does any.
std::optional<MatrixShape> matrix_shape(DType operands, const Traits& device);

/// Declares matrices.glsl's types and functions for `operands`, which have a shape, and `words` of shared
/// memory. The kernel's threads must be a multiple of `Traits::subgroup_size`.
void write_matrices(KernelWriter& out, DType operands, int64_t words, const Traits& device);

bool has_workgroup_matrices(DType operands, const Traits& device);
/// Likewise, for VK_NV_cooperative_matrix2's matrices, whose scope is WHOLE_GROUP.
void write_workgroup_matrices(KernelWriter& out, DType operands, int64_t words, const Traits& device);

}  // namespace pumice::vulkan
