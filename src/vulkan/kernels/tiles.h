#pragma once

#include <span>
#include <string_view>

#include "base/dtype.h"
#include "vulkan/kernels/target.h"

namespace pumice::vulkan {

/// How much of K a GPU's tile holds in shared memory: one step, or two short ones.
inline constexpr int64_t kStagedDepth = 16;

/// How one workgroup of the matmul family covers an `m` × `n` block of the result.
struct MatmulTile {
  enum class Form : uint8_t {
    Direct,       ///< From memory straight to registers.
    Staged,       ///< Through shared memory to each thread's registers.
    Cooperative,  ///< Through shared memory to each subgroup's matrix unit. For 16-bit floats.
  };

  std::string_view name;
  Form form;
  /// The least capable GPUs that take this row by default, or Software.
  Tiling tiling;
  int64_t m;
  int64_t n;
  /// How much of K is loaded at a time.
  int64_t k;
  /// The part of the block that one thread takes, or in the cooperative form one subgroup.
  int64_t part_m;
  int64_t part_n;
  /// Speed on full tiles, relative to the other rows for the same devices.
  double speed;

  int64_t parts() const { return (m / part_m) * (n / part_n); }
  int64_t threads(const Traits& device) const {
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
/// Whether the device can run `tile` on operands of this type.
bool fits(const MatmulTile& tile, DType operands, const Traits& device);
std::optional<MatrixShape> matrix_shape(DType operands, const Traits& device);
GroupShape group_shape(const Traits& device);

}  // namespace pumice::vulkan
