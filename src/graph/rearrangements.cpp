#include "graph/rearrangements.h"

#include <map>
#include <unordered_map>

#include "graph/correspondence.h"
#include "graph/history.h"
#include "graph/splice.h"

namespace pumice::graph {
namespace {

/// The one write of `node`, if it is a Map that makes a whole tensor and does nothing else.
const Access* sole_result(const Node& node) {
  const Port& port = node.store();
  if (!node.is<Map>() || std::ranges::count_if(port.code, &Instruction::has_effect) != 1) return nullptr;
  const auto write = std::ranges::find_if(port.accesses, &Access::writes);
  if (write == port.accesses.end() || write->roams || !write->view.is_dense()) return nullptr;
  const auto is_same = [&](const Access& other) { return other.view.storage == write->view.storage; };
  return std::ranges::count_if(port.accesses, is_same) == 1 ? &*write : nullptr;
}

/// For each Map at the root of a tree, the others, latest first. Each of those feeds just one of the tree.
std::map<size_t, std::vector<size_t>> trees_of(std::span<const Node> nodes, const Outlives& outlives) {
  std::unordered_map<const Storage*, std::vector<size_t>> users;
  for (size_t position = 0; position < nodes.size(); ++position) {
    nodes[position].for_each_access([&](const Access& access) {
      std::vector<size_t>& own = users[access.view.storage.get()];
      if (own.empty() || own.back() != position) own.push_back(position);
    });
  }
  std::map<size_t, std::vector<size_t>> trees;
  std::vector<size_t> roots(nodes.size());
  for (size_t position = nodes.size(); position-- > 0;) {
    roots[position] = position;
    const Access* const result = sole_result(nodes[position]);
    if (result == nullptr || outlives(result->view.storage.get())) continue;
    const std::vector<size_t>& both = users.at(result->view.storage.get());
    if (both.size() != 2 || both[0] != position || !nodes[both[1]].is<Map>()) continue;
    roots[position] = roots[both[1]];
    trees[roots[position]].push_back(position);
  }
  return trees;
}

bool reads_in_pieces(std::span<const Node> nodes, size_t root, std::vector<size_t> members) {
  members.push_back(root);
  std::unordered_map<const Storage*, ByteRange> widest;
  bool found = false;
  for (const size_t member : members) {
    nodes[member].for_each_access([&](const Access& read) {
      if (read.writes || read.roams) return;
      ByteRange& other = widest.try_emplace(read.view.storage.get(), read.range).first->second;
      found |= other != read.range && other.overlaps(read.range);
      if (read.range.size() > other.size()) other = read.range;
    });
  }
  return found;
}

/// `host`, computing for itself what it reads of the `result` of `guest`. It may do so twice for an element.
std::optional<Port> inlined(const Port& host, const Port& guest, const Access& result) {
  const auto is_result = [&](const Access& access) { return access.view.storage == result.view.storage; };
  const auto read = std::ranges::find_if(host.accesses, is_result);
  if (read == host.accesses.end() || read->roams || read->range != result.range ||
      read->view.dtype != result.view.dtype || host.shape.product() > 2 * guest.shape.product())
    return std::nullopt;
  const bool repeats = host.shape.product() != guest.shape.product();
  const std::optional<Port> part = repeats ? restrict_to(guest, result.view, read->view) : guest;
  std::optional<Port> merged = part ? splice(host, *part, Side::Before) : std::nullopt;
  if (merged) merged->prune([&](const Access& write) { return !is_result(write); });
  return merged && std::ranges::none_of(merged->accesses, is_result) ? merged : std::nullopt;
}

}  // namespace

void fuse_rearrangements(std::vector<Node>& nodes, const Outlives& outlives,
                         const FitTogether& fit_together) {
  auto trees = trees_of(nodes, outlives);
  std::erase_if(trees, [&](const auto& tree) { return !reads_in_pieces(nodes, tree.first, tree.second); });
  if (trees.empty()) return;
  History history(touches_of(nodes));
  for (size_t position = 0; position < nodes.size(); ++position)
    nodes[position].for_each_access([&](const Access& access) { history.note(touch_of(access), position); });

  for (const auto& [root, members] : trees) {
    Node& host = nodes[root];
    for (const size_t member : members) {
      Node& guest = nodes[member];
      bool is_overwritten = false;
      guest.for_each_access([&, end = root](const Access& access) {
        is_overwritten |= !access.writes && history.last_conflict(touch_of(access), end) > member;
      });
      if (is_overwritten || (fit_together && !fit_together(host, guest))) continue;
      std::optional<Port> merged = inlined(host.store(), guest.store(), *sole_result(guest));
      if (!merged) continue;
      host.store() = std::move(*merged);
      host.name.insert(0, guest.name + "+");
      guest.ports.clear();
    }
  }
  std::erase_if(nodes, [](const Node& node) { return node.ports.empty(); });
}

}  // namespace pumice::graph
