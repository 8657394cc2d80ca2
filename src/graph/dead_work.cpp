#include "graph/dead_work.h"

#include <ranges>
#include <span>
#include <unordered_set>

namespace pumice::graph {

void drop_dead_work(std::vector<Node>& nodes, const Outlives& outlives) {
  std::unordered_set<const Storage*> read_later;
  for (Node& node : std::views::reverse(nodes)) {
    const auto is_wanted = [&](const Access& write) {
      return read_later.contains(write.view.storage.get()) || outlives(write.view.storage.get());
    };
    node.store().prune(is_wanted);
    // What a fused load writes may be for the node's own store to read back.
    const auto is_wanted_or_read_back = [&](const Access& write) {
      const auto reads_it = [&](const Access& read) { return !read.writes && read.conflicts_with(write); };
      return is_wanted(write) || std::ranges::any_of(node.store().accesses, reads_it);
    };
    for (Port& port : std::span(node.ports).first(node.ports.size() - 1)) port.prune(is_wanted_or_read_back);
    if (std::ranges::none_of(node.ports, &Port::has_effect)) node.ports.clear();
    node.for_each_access([&](const Access& access) {
      if (!access.writes) read_later.insert(access.view.storage.get());
    });
  }
  std::erase_if(nodes, [](const Node& node) { return node.ports.empty(); });
}

}  // namespace pumice::graph
