#pragma once

#include <span>

#include "graph/dead_work.h"

namespace pumice::graph {

/// Has all the `readers` of the result of `map` compute it themselves, or changes nothing and returns false.
using Forward = std::function<bool(const Node& map, std::span<Node* const> readers)>;

/// Offers `forward` each Map for which `is_candidate` holds, and drops those that it takes. A candidate's
/// last access is its only write. It is offered only if its result dies here, and its sources last until
/// then.
void forward_maps(std::vector<Node>& nodes, const Outlives& outlives, bool (*is_candidate)(const Node&),
                  const Forward& forward);

}  // namespace pumice::graph
