#pragma once

#include <string>

#include "graph/port.h"
#include "vulkan/device/traits.h"
#include "vulkan/kernels/common/kernel_writer.h"

namespace pumice::vulkan {

/// The axes of an operand's port. A result has columns in place of depth.
enum ProductAxis : uint8_t { kBatch, kRow, kDepth, kColumn = kDepth };

bool runs_along_depth(const graph::Port& operand);
/// Whether it is read in vectors, with no guard, along a depth that is flat.
bool loads_plain_vectors(const graph::Port& operand);

/// The dtype that `operand` reads or casts to, and otherwise the type that it computes in.
DType operand_type(const graph::Port& operand);

/// What a workgroup holds of an operand at a time.
struct OperandBlock {
  int64_t rows;
  int64_t depth;
  /// How the elements are held. Those of under four bytes are packed into words, along the depth.
  DType type;
};

// Both write the port `name`, with loader.glsl's `start` and `fetch`, and a `publish`.

/// For staged_block.glsl, which needs THREADS and STAGED_K.
void write_staged_loader(KernelWriter& out, const std::string& name, const graph::Port& operand,
                         const OperandBlock& block);

/// For matrix_block.glsl, after `write_matrices`. A float32 block is split into two of bfloat16.
void write_matrix_loader(KernelWriter& out, const std::string& name, const graph::Port& operand,
                         const OperandBlock& block, int64_t threads);

/// Writes workgroup_operand.glsl instead, after `write_workgroup_matrices`, for the left of a product or its
/// right.
void write_workgroup_loader(KernelWriter& out, const std::string& name, const graph::Port& operand,
                            const OperandBlock& block, bool is_left, const Traits& device);

/// The words from one of its rows to the next. The padding spreads rows over the banks.
constexpr int64_t matrix_pitch(const OperandBlock& block) {
  return block.depth * size_of(block.type) / 4 + 4;
}
constexpr int64_t matrix_block_words(const OperandBlock& block) { return block.rows * matrix_pitch(block); }

}  // namespace pumice::vulkan
