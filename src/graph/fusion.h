#pragma once

#include <functional>
#include <vector>

#include "graph/node.h"

namespace pumice::graph {

/// Whether there is memory for one kernel to do the work of both.
using FitTogether = std::function<bool(const Node& host, const Node& guest)>;

/// Splices Map nodes into the loads and stores of the nodes beside them in the data flow, however far apart
/// they were queued. The result computes the same bits. Follow with `drop_dead_work` to lose the writes that
/// fusion has made needless.
std::vector<Node> fuse(std::vector<Node> nodes, const FitTogether& fit_together = nullptr);

}  // namespace pumice::graph
