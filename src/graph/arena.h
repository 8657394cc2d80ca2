#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace pumice::graph {

/// Memory that is needed from one stage of a plan to another, both included.
struct Lifetime {
  int64_t bytes;
  size_t first_stage;
  size_t last_stage;
};

struct Arena {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Gives each of `lifetimes`, which are sorted by their first stage, a place in one stretch of memory.
/// Two share bytes only if they share no stage, so reuse adds no barrier.
Arena plan_arena(std::span<const Lifetime> lifetimes);

}  // namespace pumice::graph
