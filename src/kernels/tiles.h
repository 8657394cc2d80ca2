#pragma once

#include <span>
#include <string_view>

#include "kernels/target.h"

namespace pumice::kernels {

/// How much of K a GPU's tile holds in shared memory: one step, or two short ones.
inline constexpr int64_t kStagedDepth = 16;

/// How one workgroup of the matmul family covers an `m` × `n` block of the result.
struct MatmulTile {
  std::string_view name;
  /// The least capable GPUs that take this row, or Software.
  device::Tiling tiling;
  int64_t m;
  int64_t n;
  /// How much of K is loaded at a time.
  int64_t k;
  int64_t thread_m;
  int64_t thread_n;
  /// Speed on full tiles, relative to the other rows for the same devices.
  double speed;

  int64_t threads() const { return (m / thread_m) * (n / thread_n); }
  bool is_staged() const { return tiling != device::Tiling::Software; }
  int64_t shared_elements() const { return is_staged() ? kStagedDepth * (m + n + 8) : 0; }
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
bool suits(const MatmulTile& tile, const device::Capabilities& device);
GroupShape group_shape(const device::Capabilities& device);

}  // namespace pumice::kernels
