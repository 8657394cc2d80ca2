#pragma once

#include <functional>
#include <vector>

#include "graph/node.h"

namespace pumice::graph {

using Outlives = std::function<bool(const Storage*)>;

/// Removes writes that no later node reads and that do not outlive `nodes`, then nodes that are left
/// with no effect. A node that checks an index stays, so that its error is still raised.
void drop_dead_work(std::vector<Node>& nodes, const Outlives& outlives);

}  // namespace pumice::graph
