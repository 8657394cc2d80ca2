#pragma once

#include "graph/dead_work.h"
#include "graph/fusion.h"

namespace pumice::graph {

/// A product loads each element many times, and would convert it at each. These are the most multiply-adds
/// that an element may take part in, for that to be faster than a pass of its own.
struct CastLimits {
  int64_t narrowing = 0;
  int64_t widening = 0;
};

/// Moves each cast whose result only products read into their loads, and drops its node. Their operands keep
/// their types and strides, so the sums keep their order.
void forward_casts(std::vector<Node>& nodes, const Outlives& outlives, CastLimits limits,
                   const FitTogether& fit_together = nullptr);

}  // namespace pumice::graph
