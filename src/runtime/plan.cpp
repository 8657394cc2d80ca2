#include "runtime/plan.h"

#include "base/check.h"
#include "base/log.h"
#include "graph/batching.h"
#include "graph/dead_work.h"
#include "graph/fusion.h"
#include "kernels/families.h"
#include "kernels/link.h"

namespace pumice::runtime {
namespace {

using graph::Node;

/// A dispatch, or a copy if it has no body, with the node that it came from.
struct Work {
  const Node* node;
  kernels::Dispatch dispatch;
};

std::vector<Node> optimise(std::vector<Node> nodes, const graph::Outlives& outlives) {
  const size_t queued = nodes.size();
  graph::drop_dead_work(nodes, outlives);
  const size_t live = nodes.size();
  nodes = graph::fuse(std::move(nodes));
  graph::drop_dead_work(nodes, outlives);
  if (debugging(DebugLevel::Fusion)) {
    notify("a window of {} nodes: {} unread, the rest fused into {}", queued, queued - live, nodes.size());
    for (const Node& node : nodes) notify("  {} {}", node.name, to_string(node.store().shape));
  }
  return nodes;
}

std::vector<Work> lower(const std::vector<Node>& nodes, const kernels::Target& target) {
  std::vector<Work> works;
  for (const Node& node : nodes) {
    const auto lower_family = [&]<class Family>(const Family& family) {
      if constexpr (std::is_same_v<Family, graph::Transfer>) {
        kernels::Dispatch copy;
        node.for_each_access([&](const graph::Access& access) {
          copy.uses.push_back({access.view.storage, access.range(), access.writes});
        });
        return kernels::Dispatches{copy};
      } else {
        return kernels::lower(family, node.ports, target);
      }
    };
    for (kernels::Dispatch& dispatch : std::visit(lower_family, node.family)) {
      works.push_back({&node, std::move(dispatch)});
    }
  }
  return works;
}

/// Batching runs a node early, so it is kept to those that then take little extra memory.
bool worth_batching(const Node& node) {
  constexpr int64_t kMostNewBytes = 1 << 20;
  const std::vector<graph::Access>& accesses = node.store().accesses;
  return node.is<graph::Map>() && std::ranges::all_of(accesses, [&](const graph::Access& access) {
           const auto updates = [&](const graph::Access& read) {
             return !read.writes && read.in_step_with(access);
           };
           return !access.writes || access.range().size() <= kMostNewBytes ||
                  std::ranges::any_of(accesses, updates);
         });
}

std::vector<std::vector<size_t>> batch(const std::vector<Work>& works, bool enabled) {
  std::unordered_map<std::string_view, size_t> kinds;
  std::vector<graph::Task> tasks(works.size());
  for (size_t index = 0; enabled && index < works.size(); ++index) {
    const auto& [node, dispatch] = works[index];
    if (worth_batching(*node))
      tasks[index].kind = kinds.try_emplace(dispatch.body, kinds.size()).first->second;
    for (const kernels::Use& use : dispatch.uses) {
      tasks[index].touches.push_back({use.storage.get(), use.range, use.writes});
    }
  }
  return graph::batch(tasks);
}

/// Writes steps, replacing storages with slots.
class PlanWriter {
 public:
  PlanWriter(const graph::Window& window, const device::Capabilities& device)
      : window_(window), device_(device), slot_of_(window.slot_of) {}

  void add_step(const Node& node, std::span<const kernels::Dispatch* const> dispatches) {
    Plan::Step& step = plan_.steps.emplace_back();
    step.label = dispatches.size() > 1 ? fmt::format("{} on {} tensors", node.name, dispatches.size())
                                       : fmt::format("{} {}", node.name, to_string(node.store().shape));
    for (const kernels::Dispatch* dispatch : dispatches) {
      for (const kernels::Use& use : dispatch->uses)
        step.uses.push_back({slot(use.storage), use.range, use.writes});
    }
    if (node.is<graph::Transfer>()) return;

    kernels::Launch launch = kernels::link(dispatches, device_);
    step.grid = launch.grid;
    step.words = std::move(launch.words);
    step.pushed_words = launch.pushed_words;
    for (const kernels::Launch::Patch& patch : launch.patches) step.patches.push_back(bind(patch));
    plan_.argument_buffer_bytes += static_cast<int64_t>(4 * (step.words.size() - step.pushed_words));
    shaders_.push_back({std::string(dispatches.front()->family), std::move(launch.source)});
  }

  Plan finish(device::Compiler& compiler) {
    const auto pipelines = compiler.compile(shaders_);
    auto next = pipelines.begin();
    for (Plan::Step& step : plan_.steps) {
      if (!step.words.empty()) step.pipeline = *next++;
    }
    retire_slots();
    return std::move(plan_);
  }

 private:
  size_t slot(const graph::StorageRef& storage) {
    const auto [entry, is_scratch] = slot_of_.try_emplace(storage.get(), slot_of_.size());
    if (is_scratch) plan_.scratch_bytes.push_back(storage->bytes);
    return entry->second;
  }

  Plan::Patch bind(const kernels::Launch::Patch& patch) {
    using Source = Plan::Patch::Source;
    const auto bytes = static_cast<size_t>(patch.bytes);
    if (const auto* address = std::get_if<kernels::Address>(&patch.binding)) {
      return {patch.word, bytes, Source::Slot, slot(address->storage), address->offset};
    }
    if (const auto* scalar = std::get_if<kernels::WindowScalar>(&patch.binding)) {
      return {patch.word, bytes, Source::Scalar, scalar->index, 0};
    }
    return {patch.word, bytes, Source::FaultFlag, 0, 0};
  }

  void retire_slots() {
    std::vector<bool> needed_later = window_.outliving;
    needed_later.resize(slot_of_.size());
    for (auto step = plan_.steps.rbegin(); step != plan_.steps.rend(); ++step) {
      for (const Plan::Use& use : step->uses) {
        if (!needed_later[use.slot]) step->retired.push_back(use.slot);
        needed_later[use.slot] = true;
      }
    }
  }

  const graph::Window& window_;
  const device::Capabilities& device_;
  std::unordered_map<const graph::Storage*, size_t> slot_of_;
  Plan plan_;
  std::vector<device::Shader> shaders_;
};

}  // namespace

Plan make_plan(graph::Window& window, const kernels::Target& target, device::Compiler& compiler) {
  const bool fusing = settings().fusion;
  std::vector<Node> nodes = std::move(window.nodes);
  if (fusing)
    nodes = optimise(std::move(nodes), [&](const auto* storage) { return window.outlives(storage); });
  const std::vector<Work> works = lower(nodes, target);

  PlanWriter writer(window, target.device);
  for (const std::vector<size_t>& group : batch(works, fusing)) {
    std::vector<const kernels::Dispatch*> dispatches;
    for (const size_t index : group) dispatches.push_back(&works[index].dispatch);
    writer.add_step(*works[group.front()].node, dispatches);
  }
  return writer.finish(compiler);
}

}  // namespace pumice::runtime
