#include "graph/arena.h"

#include <algorithm>

#include "base/free_list.h"

namespace pumice::graph {

Arena plan_arena(std::span<const Lifetime> lifetimes) {
  Arena arena;
  FreeList vacant;
  vacant.give({0, 0, INT64_MAX / 2});
  std::multimap<size_t, FreeList::Stretch> by_last_stage;
  for (const Lifetime& lifetime : lifetimes) {
    const auto alive = by_last_stage.lower_bound(lifetime.first_stage);
    for (auto dead = by_last_stage.begin(); dead != alive; dead = by_last_stage.erase(dead))
      vacant.give(dead->second);
    const FreeList::Stretch place = vacant.take(lifetime.bytes).value_or(FreeList::Stretch{});
    by_last_stage.emplace(lifetime.last_stage, place);
    arena.offsets.push_back(place.offset);
    arena.bytes = std::max(arena.bytes, place.offset + place.size);
  }
  return arena;
}

}  // namespace pumice::graph
