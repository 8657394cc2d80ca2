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
Dispatches lower(const graph::Search& search, Ports ports, const Target& target);
Dispatches lower(const graph::Scatter& scatter, Ports ports, const Target& target);
Dispatches lower(const graph::Matmul& matmul, Ports ports, const Target& target);
Dispatches lower(const graph::DirectConvolution& convolution, Ports ports, const Target& target);
Dispatches lower(const graph::Attention& attention, Ports ports, const Target& target);

/// A dispatch with no body, whose uses are the source and the destination.
inline Dispatches lower(const graph::Transfer& /*transfer*/, Ports ports, const Target& /*target*/) {
  Dispatch copy{.family = "transfer"};
  for (const graph::Port& port : ports) {
    const graph::Access& access = port.accesses.front();
    copy.uses.push_back({access.view.storage, access.range, access.writes});
  }
  return {copy};
}

inline Dispatches lower(const graph::Node& node, const Target& target) {
  return std::visit([&](const auto& family) { return lower(family, node.ports, target); }, node.family);
}

}  // namespace pumice::kernels
