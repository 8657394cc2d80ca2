#include "graph/history.h"

#include <algorithm>

namespace pumice::graph {

std::vector<Touch> touches_of(std::span<const Node> nodes) {
  std::vector<Touch> all;
  for (const Node& node : nodes)
    node.for_each_access([&](const Access& access) { all.push_back(touch_of(access)); });
  return all;
}

template <class AtStart, class Within>
void History::Tree::visit(ByteRange range, AtStart at_start, Within within) const {
  if (range.size() == 0) return;
  const auto cell_of = [&](int64_t byte) {
    return leaves.size() + static_cast<size_t>(std::ranges::lower_bound(leaves, byte) - leaves.begin());
  };
  const size_t first = cell_of(range.begin);
  for (size_t cell = first; cell > 0; cell /= 2) at_start(cell);
  for (size_t low = first, high = cell_of(range.end); low < high; low /= 2, high /= 2) {
    if (low % 2 == 1) within(low++);
    if (high % 2 == 1) within(--high);
  }
}

History::History(std::span<const Touch> all) {
  for (const Touch& touch : all) trees_[touch.storage].leaves.push_back(touch.range.begin);
  for (auto& [storage, tree] : trees_) {
    std::ranges::sort(tree.leaves);
    tree.leaves.erase(std::ranges::unique(tree.leaves).begin(), tree.leaves.end());
    tree.beginning.resize(2 * tree.leaves.size());
    tree.covering.resize(2 * tree.leaves.size());
  }
}

void History::note(const Touch& touch, size_t time) {
  const auto add_to = [&](Tree::Times& both) {
    std::vector<size_t>& times = both[touch.writes ? 1 : 0];
    const auto place = std::ranges::lower_bound(times, time);
    if (place == times.end() || *place != time) times.insert(place, time);
  };
  Tree& tree = trees_.at(touch.storage);
  tree.visit(
      touch.range, [&](size_t cell) { add_to(tree.beginning[cell]); },
      [&](size_t cell) { add_to(tree.covering[cell]); });
}

std::optional<size_t> History::last_conflict(const Touch& touch, size_t end) const {
  std::optional<size_t> last;
  const auto look_in = [&](const Tree::Times& both) {
    for (const std::vector<size_t>& times : std::span(both).last(touch.writes ? 2 : 1)) {
      const auto later = std::ranges::lower_bound(times, end);
      if (later != times.begin()) last = std::max(last.value_or(0), later[-1]);
    }
  };
  const Tree& tree = trees_.at(touch.storage);
  tree.visit(
      touch.range, [&](size_t cell) { look_in(tree.covering[cell]); },
      [&](size_t cell) { look_in(tree.beginning[cell]); });
  return last;
}

}  // namespace pumice::graph
