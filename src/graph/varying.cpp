#include "graph/varying.h"

#include <utility>

namespace pumice::graph {

Storages spread_variation(std::span<const Node> nodes, Storages varying) {
  for (size_t known = 0; std::exchange(known, varying.size()) != varying.size();) {
    // A storage that is written after one of these reads has no one value to keep.
    Storages read_at_every_run;
    for (const Node& node : nodes) {
      const bool varies = touches(node, varying);
      node.for_each_access([&](const Access& access) {
        const Storage* const storage = access.view.storage.get();
        if (access.writes && (varies || read_at_every_run.contains(storage))) varying.insert(storage);
        if (varies) read_at_every_run.insert(storage);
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
