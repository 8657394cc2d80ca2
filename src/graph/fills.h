#pragma once

#include <span>

#include "graph/node.h"

namespace pumice::graph {

/// Where a Map or a Reduce reads a tensor that was filled with one value, gives it the value instead. Unlike
/// splicing, this serves any number of readers, of any shape. The fill itself is left to `drop_dead_work`.
void forward_fills(std::span<Node> nodes);

}  // namespace pumice::graph
