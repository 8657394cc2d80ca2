#include "graph/fills.h"

#include <unordered_map>
#include <utility>

namespace pumice::graph {
namespace {

using Fills = std::unordered_map<const Storage*, const Node*>;

bool is_fill(const Node& node) {
  const Port& port = node.store();
  if (!node.is<Map>() || port.accesses.size() != 1 || port.code.back().op != Op::Write) return false;
  const Access& write = port.accesses.front();
  return !write.roams && write.view.is_dense() && write.view.span() == write.range;
}

const Node* fill_behind(const Access& read, const Fills& fills) {
  const auto found = fills.find(read.view.storage.get());
  if (read.writes || read.roams || found == fills.end()) return nullptr;
  const Access& write = found->second->store().accesses.front();
  const bool covers = write.range.begin <= read.range.begin && read.range.end <= write.range.end;
  return covers && write.view.dtype == read.view.dtype ? found->second : nullptr;
}

void substitute(Port& port, const Fills& fills, std::string& name) {
  std::vector<ValueId> renamed;
  for (const Instruction& instruction : std::exchange(port.code, {})) {
    const Node* fill =
        instruction.has_access() ? fill_behind(port.accesses[instruction.immediate], fills) : nullptr;
    if (fill == nullptr) {
      renamed.push_back(port.append(instruction.renamed(renamed)));
      continue;
    }
    const std::vector<Instruction>& code = fill->store().code;
    std::vector<ValueId> copied;
    for (const Instruction& step : std::span(code).first(code.size() - 1))
      copied.push_back(port.append(step.renamed(copied)));
    renamed.push_back(copied[code.back().written()]);
    if (!name.starts_with(fill->name)) name.insert(0, fill->name + "+");
  }
  for (ValueId& value : port.yields) value = renamed[value];
  port.prune([](const Access& /*write*/) { return true; });
}

}  // namespace

void forward_fills(std::span<Node> nodes) {
  Fills fills;
  const auto reads_a_fill = [&](const Access& access) { return fill_behind(access, fills) != nullptr; };
  for (Node& node : nodes) {
    for (Port& port : node.ports) {
      if ((node.is<Map>() || node.is<Reduce>()) && std::ranges::any_of(port.accesses, reads_a_fill))
        substitute(port, fills, node.name);
    }
    node.for_each_access([&](const Access& access) {
      if (access.writes) fills.erase(access.view.storage.get());
    });
    // A chain of operations on a fill is a fill too, until it grows long.
    constexpr size_t kLongestFill = 8;
    if (is_fill(node) && node.store().code.size() <= kLongestFill) {
      fills.emplace(node.store().accesses.front().view.storage.get(), &node);
    }
  }
}

}  // namespace pumice::graph
