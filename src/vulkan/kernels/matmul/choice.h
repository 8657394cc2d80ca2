#pragma once

#include "base/dtype.h"
#include "vulkan/kernels/tiles.h"

namespace pumice::vulkan {

struct MatmulProblem {
  int64_t batches;
  int64_t m;
  int64_t n;
  int64_t k;
  /// Of the operands. Sums have its arithmetic type.
  DType type;
  /// How the operands lie in memory. It changes no default, but may change what tuning finds.
  std::string layout;
  /// Whether float32 operands may lose the last of their bits, as in `graph::Matmul`.
  bool may_round = false;
};

struct MatmulChoice {
  MatmulTile tile;
  /// K is cut into slices, which run side by side and are summed afterwards.
  int64_t slices;
  int64_t slice_length;
};

/// The row of the tile table, and the split of K, that tuning found or that should finish soonest.
MatmulChoice choose_matmul(const MatmulProblem& problem, const Target& target);

}  // namespace pumice::vulkan
