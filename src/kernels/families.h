#pragma once

#include <vector>

#include "graph/node.h"
#include "kernels/dispatch.h"
#include "kernels/tiles.h"

namespace pumice::kernels {

/// The dispatches, in order, that compute a node with these ports. They may pass partial results
/// through storages of their own making.
using Dispatches = std::vector<Dispatch>;
using Ports = std::span<const graph::Port>;

Dispatches lower(const graph::Map& map, Ports ports, const Target& target);
Dispatches lower(const graph::Reduce& reduce, Ports ports, const Target& target);
Dispatches lower(const graph::Scan& scan, Ports ports, const Target& target);
Dispatches lower(const graph::Matmul& matmul, Ports ports, const Target& target);
Dispatches lower(const graph::Depthwise& depthwise, Ports ports, const Target& target);

}  // namespace pumice::kernels
