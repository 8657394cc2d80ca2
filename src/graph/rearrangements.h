#pragma once

#include "graph/dead_work.h"
#include "graph/fusion.h"

namespace pumice::graph {

/// Makes one Map of each tree of Maps that reads a tensor in several overlapping pieces, as a rotary
/// embedding does. Such a tree cannot join the tensor's producer, so `fuse` would leave it in parts.
void fuse_rearrangements(std::vector<Node>& nodes, const Outlives& outlives,
                         const FitTogether& fit_together = nullptr);

}  // namespace pumice::graph
