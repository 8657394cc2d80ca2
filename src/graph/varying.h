#pragma once

#include <span>
#include <unordered_set>

#include "graph/node.h"

namespace pumice::graph {

using Storages = std::unordered_set<const Storage*>;

/// Adds to `varying` the storages that must be computed at every run because those are. The nodes that
/// `touch` none of the result can run once, before all the others.
Storages spread_variation(std::span<const Node> nodes, Storages varying);

bool touches(const Node& node, const Storages& storages);

}  // namespace pumice::graph
