#pragma once

#include <span>
#include <string_view>

#include "base/dtype.h"
#include "vulkan/kernels/matmul/loader.h"
#include "vulkan/kernels/target.h"

namespace pumice::vulkan {

/// How much of K a GPU's tile holds in shared memory: one step, or two short ones.
inline constexpr int64_t kStagedDepth = 16;

/// How one workgroup of the matmul family covers an `m` × `n` block of the result.
struct MatmulTile {
  enum class Form : uint8_t {
    Direct,       ///< From memory straight to registers.
    Staged,       ///< Through shared memory to each thread's registers.
    Cooperative,  ///< Through shared memory to each subgroup's matrix unit.
    Workgroup,    ///< To the matrix units of all subgroups, by the driver's own means.
  };

  std::string_view name;
  Form form;
  /// The least capable GPUs that take this row by default, or Software.
  Tiling tiling;
  int64_t m;
  int64_t n;
  /// How much of K is loaded at a time.
  int64_t k;
  /// The part of the block that one thread takes, or in the cooperative form the most that a subgroup takes.
  int64_t part_m;
  int64_t part_n;
  /// Speed on full tiles, relative to the other rows for the same devices.
  double speed;

  bool uses_matrix_units() const { return form >= Form::Cooperative; }
  int64_t parts() const { return (m / part_m) * (n / part_n); }
  int64_t threads(const Traits& device) const {
    if (form == Form::Workgroup) return kWorkgroupThreads;
    return parts() * (form == Form::Cooperative ? device.subgroup_size : 1);
  }
};

/// How the families that are bound by memory divide their work.
struct GroupShape {
  int64_t threads;
  /// Vectors that each thread of a Map takes.
  int64_t map_steps;
  /// Workgroups that it takes to keep one compute unit busy.
  int64_t groups_per_unit;
};

std::span<const MatmulTile> matmul_tiles();
/// Whether `tile` is among the default choices for the device.
bool suits(const MatmulTile& tile, const Traits& device);
/// `tile`, with parts that the device's registers hold, if it can run that on operands of this type.
std::optional<MatmulTile> fitted(MatmulTile tile, DType operands, const Traits& device);
/// Where registers are few, this takes shorter steps. If the loads need more than plain vectors do, it shares
/// the tile among more threads instead. No sum changes its order.
MatmulTile spared(MatmulTile tile, bool has_plain_loads, const Traits& device);

/// What matrix units multiply for these operands. A float32 is split into two bfloat16s.
constexpr DType matrix_operands(DType operands) { return operands == DType::F32 ? DType::BF16 : operands; }
/// An operand's block in a cooperative tile.
constexpr OperandBlock matrix_block(int64_t rows, const MatmulTile& tile, DType operands) {
  return {rows, operands == DType::F32 ? tile.k / 2 : tile.k, operands};
}
/// A cooperative tile's shared memory, which holds both blocks, and then a matrix of sums for each subgroup.
int64_t shared_words(const MatmulTile& tile, DType operands, const Traits& device);

GroupShape group_shape(const Traits& device);

}  // namespace pumice::vulkan
