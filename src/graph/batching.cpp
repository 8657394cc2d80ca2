#include "graph/batching.h"

#include <unordered_map>

namespace pumice::graph {

std::vector<std::vector<size_t>> batch(std::span<const Task> tasks) {
  struct Placed {
    Touch touch;
    size_t group;
  };
  std::vector<std::vector<size_t>> groups;
  std::unordered_map<const Storage*, std::vector<Placed>> history;
  std::unordered_map<size_t, std::vector<size_t>> groups_of_kind;

  for (size_t index = 0; index < tasks.size(); ++index) {
    const Task& task = tasks[index];
    size_t earliest = 0;
    for (const Touch& touch : task.touches) {
      for (const auto& [other, group] : history[touch.storage]) {
        const bool depends = (touch.writes || other.writes) && touch.range.overlaps(other.range);
        if (depends) earliest = std::max(earliest, group + 1);
      }
    }

    size_t group = groups.size();
    if (task.kind) {
      std::vector<size_t>& candidates = groups_of_kind[*task.kind];
      const auto found = std::ranges::lower_bound(candidates, earliest);
      group = found != candidates.end() ? *found : candidates.emplace_back(group);
    }
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(index);
    for (const Touch& touch : task.touches) history[touch.storage].push_back({touch, group});
  }
  return groups;
}

}  // namespace pumice::graph
