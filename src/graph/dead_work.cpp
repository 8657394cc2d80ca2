#include "graph/dead_work.h"

#include <ranges>
#include <unordered_set>

namespace pumice::graph {

void drop_dead_work(std::vector<Node>& nodes, const Outlives& outlives) {
  std::unordered_set<const Storage*> read_later;
  const auto is_wanted = [&](const Access& write) {
    return read_later.contains(write.view.storage.get()) || outlives(write.view.storage.get());
  };
  for (Node& node : std::views::reverse(nodes)) {
    for (Port& port : node.ports) port.prune(is_wanted);
    if (std::ranges::none_of(node.ports, &Port::has_effect)) node.ports.clear();
    node.for_each_access([&](const Access& access) {
      if (!access.writes) read_later.insert(access.view.storage.get());
    });
  }
  std::erase_if(nodes, [](const Node& node) { return node.ports.empty(); });
}

}  // namespace pumice::graph
