#include "graph/varying.h"

#include <unordered_map>

namespace pumice::graph {

Storages spread_variation(std::span<const Node> nodes, Storages varying) {
  struct Users {
    std::vector<size_t> all;
    std::optional<size_t> last_writer;
  };
  std::unordered_map<const Storage*, Users> users;
  for (size_t position = 0; position < nodes.size(); ++position) {
    nodes[position].for_each_access([&](const Access& access) {
      Users& own = users[access.view.storage.get()];
      own.all.push_back(position);
      if (access.writes) own.last_writer = position;
    });
  }

  std::vector<bool> runs_every_time(nodes.size());
  for (std::vector<const Storage*> unvisited(varying.begin(), varying.end()); !unvisited.empty();) {
    const Storage* const cause = unvisited.back();
    unvisited.pop_back();
    for (const size_t position : users[cause].all) {
      if (runs_every_time[position]) continue;
      runs_every_time[position] = true;
      // What this node writes has no one value to keep, and nor has what is written after it reads.
      nodes[position].for_each_access([&](const Access& access) {
        const Storage* const storage = access.view.storage.get();
        if (users.at(storage).last_writer >= position && varying.insert(storage).second)
          unvisited.push_back(storage);
      });
    }
  }
  return varying;
}

bool touches(const Node& node, const Storages& storages) {
  bool found = false;
  node.for_each_access([&](const Access& access) { found |= storages.contains(access.view.storage.get()); });
  return found;
}

}  // namespace pumice::graph
