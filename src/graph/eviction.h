#pragma once

#include <limits>
#include <optional>
#include <span>

#include "graph/view.h"

namespace pumice::graph {

/// What occupies some addresses, and what it would cost to move it out.
struct Tenant {
  static constexpr double kMustStay = std::numeric_limits<double>::infinity();

  ByteRange addresses;
  double cost;
};

/// Tenants that are neighbours, as a range of positions.
struct Neighbours {
  size_t begin;
  size_t end;
};

// Both of these take blocks and tenants in order of address, with each tenant inside a block.

/// The neighbours that cost least to move out so that `bytes` lie free in one piece. Choosing tenants one by
/// one would free scattered gaps, and so move far more.
std::optional<Neighbours> cheapest_gap(std::span<const ByteRange> blocks, std::span<const Tenant> tenants,
                                       int64_t bytes);

/// All the tenants of the occupied block that costs least to empty, for its size.
std::optional<Neighbours> cheapest_block(std::span<const ByteRange> blocks, std::span<const Tenant> tenants);

}  // namespace pumice::graph
