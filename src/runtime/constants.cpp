#include "runtime/constants.h"

#include <unordered_map>
#include <utility>

namespace pumice::runtime {
namespace {

using graph::StorageRef;
using Replacements = std::unordered_map<const graph::Storage*, StorageRef>;

/// Gives each storage of `node` that is not in `kept` its one replacement, which `make` provides at first.
void replace_storages(graph::Node& node, const graph::Storages& kept, Replacements& replacements,
                      const std::function<StorageRef(const StorageRef&)>& make) {
  for (graph::Port& port : node.ports) {
    for (graph::Access& access : port.accesses) {
      StorageRef& storage = access.view.storage;
      if (!storage || kept.contains(storage.get())) continue;
      StorageRef& replacement = replacements[storage.get()];
      if (!replacement) replacement = make(storage);
      storage = replacement;
    }
  }
}

}  // namespace

std::vector<StorageRef> prepare_constants(Stream& stream, std::vector<graph::Node>& nodes,
                                          const graph::Storages& bound) {
  const graph::Storages varying = graph::spread_variation(nodes, bound);
  const auto filled_like = [&](StorageRef real, const StorageRef& name) {
    if (const auto* const constant = dynamic_cast<const Constant*>(name.get()))
      stream.upload(constant->contents, real, 0);
    return real;
  };
  const auto make_real = [&](const StorageRef& name) {
    return filled_like(stream.allocate(name->bytes), name);
  };
  Replacements real;
  Replacements pinned;
  std::vector<StorageRef> constants;
  const auto pin = [&](const StorageRef& name) {
    const StorageRef& place = constants.emplace_back(stream.allocate_pinned(name->bytes));
    if (!real.contains(name.get())) return filled_like(place, name);
    stream.enqueue(graph::make_transfer(real[name.get()], {0, name->bytes}, place, 0));
    return place;
  };

  // The originals stay alive, because the tables know storages by their addresses.
  const std::vector<graph::Node> originals = std::exchange(nodes, {});
  for (graph::Node node : originals) {
    if (graph::touches(node, varying)) {
      replace_storages(nodes.emplace_back(std::move(node)), varying, pinned, pin);
    } else {
      replace_storages(node, {}, real, make_real);
      stream.enqueue(std::move(node));
    }
  }
  real.clear();
  stream.synchronize();
  stream.release_cached_memory();
  return constants;
}

}  // namespace pumice::runtime
