#pragma once

#include "ops/map.h"

namespace pumice::ops {

enum class Grouping : uint8_t {
  Sorted,      ///< Equal slices make a group, and the groups rise.
  AsFirstMet,  ///< Likewise, but they keep the order of their first slices.
  Runs,        ///< Only equal neighbours make one.
};

/// Vectors of integers.
struct Groups {
  /// For each group, its first slice, and how many it has.
  View firsts;
  View counts;
  /// For each slice, its group.
  View owners;
};

/// Groups the slices of `input` along its first dimension. NaN equals nothing. Waits for the device.
Groups find_distinct(Stream& stream, const View& input, Grouping grouping);

}  // namespace pumice::ops
