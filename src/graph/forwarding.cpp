#include "graph/forwarding.h"

#include <unordered_map>

#include "graph/history.h"

namespace pumice::graph {

void forward_maps(std::vector<Node>& nodes, const Outlives& outlives, bool (*is_candidate)(const Node&),
                  const Forward& forward) {
  if (std::ranges::none_of(nodes, is_candidate)) return;
  History history(touches_of(nodes));
  std::unordered_map<const Storage*, std::vector<size_t>> users;
  for (size_t position = 0; position < nodes.size(); ++position) {
    nodes[position].for_each_access([&](const Access& access) {
      history.note(touch_of(access), position);
      std::vector<size_t>& own = users[access.view.storage.get()];
      if (own.empty() || own.back() != position) own.push_back(position);
    });
  }

  for (size_t position = 0; position < nodes.size(); ++position) {
    Node& map = nodes[position];
    if (!is_candidate(map)) continue;
    const Storage* const result = map.store().accesses.back().view.storage.get();
    const std::span<const size_t> all = users.at(result);
    const auto is_overwritten = [&](const Access& source) {
      return source.view.storage && !source.writes &&
             history.last_conflict(touch_of(source), all.back() + 1) >= position;
    };
    if (outlives(result) || all.front() != position ||
        std::ranges::any_of(map.store().accesses, is_overwritten))
      continue;
    std::vector<Node*> readers;
    for (const size_t reader : all.subspan(1)) readers.push_back(&nodes[reader]);
    if (!forward(map, readers)) continue;
    for (Node* const reader : readers) reader->name.insert(0, map.name + "+");
    map.ports.clear();
  }
  std::erase_if(nodes, [](const Node& node) { return node.ports.empty(); });
}

}  // namespace pumice::graph
