#pragma once

#include "vulkan/device/traits.h"

namespace pumice::vulkan {

/// How a reduction's rows are divided among teams of threads. This fixes the order of every sum, so it
/// depends on sizes and the device alone.
struct Division {
  /// Whether a team's threads are neighbours. Otherwise neighbours take neighbouring rows.
  bool along_rows;
  int64_t threads;
  int64_t team;
  /// Fused ports may not allow more than one. That makes more groups, and leaves the order as it is.
  int64_t rows_per_team;
  int64_t slices;
  int64_t slice_length;
};

Division divide(int64_t rows, int64_t columns, bool along_rows, const Traits& device);

/// For a dispatch that combines the states of the slices of `reading`.
Division divide_merge(const Division& reading);
/// Whether that dispatch costs less than for each slice to combine them all again.
bool repays_a_merge(const Division& reading);

}  // namespace pumice::vulkan
