#pragma once

#include <optional>

#include "ops/map.h"

namespace pumice::ops {

struct Suppression {
  /// A box is dropped if its intersection with a better survivor is more than this share of their union.
  double most_overlap;
  /// Only higher scores count.
  std::optional<double> score_to_beat;
  int64_t most_survivors = INT64_MAX;
};

/// Greedy non-maximum suppression in each row of `scores`, in which the first of equals is the better.
/// `boxes` has one more dimension, for the low corner and then the high one, and broadcasts to the rows.
///
/// Gives each row's survivors, best first, and then -1 as far as the longest row. Waits for the device.
View suppress_overlaps(Stream& stream, const Suppression& suppression, const View& boxes, const View& scores);

}  // namespace pumice::ops
