#pragma once

#include <span>
#include <string_view>

#include "device/capabilities.h"

namespace pumice::kernels {

/// How one workgroup of the matmul family covers an `m` × `n` block of the result.
struct MatmulTile {
  std::string_view name;
  /// The least capable GPUs that take this row, or Software.
  device::Tiling tiling;
  int64_t m;
  int64_t n;
  /// How much of the operands is staged through shared memory at a time. Zero reads them directly.
  int64_t k;
  int64_t thread_m;
  int64_t thread_n;
  /// Speed on full tiles, relative to the other rows for the same devices.
  double speed;

  int64_t threads() const { return (m / thread_m) * (n / thread_n); }
  int64_t shared_elements() const { return k * (m + n + 8); }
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

/// What the kernels are being made for.
struct Target {
  device::Capabilities device;
  /// If set, every matmul and convolution that can takes this row.
  const MatmulTile* pinned_tile = nullptr;
};

}  // namespace pumice::kernels
