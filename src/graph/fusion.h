#pragma once

#include <vector>

#include "graph/node.h"

namespace pumice::graph {

/// Splices Map nodes into the loads and stores of the nodes beside them in the data flow, however far apart
/// they were queued. The result computes the same bits. Follow with `drop_dead_work` to lose the writes that
/// fusion has made needless.
std::vector<Node> fuse(std::vector<Node> nodes);

}  // namespace pumice::graph
