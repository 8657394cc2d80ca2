#pragma once

#include <span>
#include <vector>

#include "graph/port.h"

namespace pumice::graph {

/// For a `guest` that reads a tensor which `stores`, the latest first, write in pieces that all have the
/// tensor's own range. Gives as many of them as it takes to cover the tensor, each with its part of the guest
/// spliced after it, or else nothing. The caller sees to it that nothing else stands in the guest's way.
std::vector<Port> splice_into_pieces(std::span<const Port* const> stores, const Port& guest);

}  // namespace pumice::graph
