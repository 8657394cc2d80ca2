#include "runtime/planner.h"

#include "base/check.h"
#include "base/counters.h"
#include "base/log.h"
#include "base/text.h"
#include "graph/casts.h"
#include "graph/dead_work.h"
#include "graph/fills.h"
#include "graph/fusion.h"
#include "graph/ordering.h"
#include "graph/rearrangements.h"
#include "graph/unpacks.h"
#include "runtime/footprint.h"

namespace pumice::runtime {
namespace {

using graph::Node;

/// Plans are measured in kernels, and the rest of one takes as much memory as a few of those.
constexpr size_t kKernelsKept = 1 << 16;
constexpr size_t kPlanOverhead = 8;
/// The most memory that a window spends on running steps early, to save barriers.
constexpr int64_t kEarlyBytes = 2 << 20;

std::vector<Node> optimise(std::vector<Node> nodes, const graph::Outlives& outlives,
                           const graph::FitTogether& fit_together, const backend::Capabilities& device) {
  const size_t queued = nodes.size();
  graph::drop_dead_work(nodes, outlives);
  const size_t live = nodes.size();
  graph::forward_fills(nodes);
  graph::fuse_rearrangements(nodes, outlives, fit_together);
  nodes = graph::fuse(std::move(nodes), fit_together);
  graph::drop_dead_work(nodes, outlives);
  graph::forward_unpacks(nodes, outlives, fit_together);
  graph::forward_casts(nodes, outlives, {device.most_uses_to_narrow, device.most_uses_to_widen},
                       fit_together);
  if (debugging(DebugLevel::Fusion)) {
    notify("a window of {} nodes: {} unread, the rest fused into {}", queued, queued - live, nodes.size());
    for (const Node& node : nodes) notify("  {} {}", node.name, to_string(node.store().shape));
  }
  return nodes;
}

/// Its uses are the source and the destination.
std::unique_ptr<backend::Kernel> copy_for(const graph::Transfer::Ports& ports) {
  auto copy = std::make_unique<backend::Kernel>();
  copy->family = graph::Transfer::kName;
  for (const graph::Port* port : {&ports.source, &ports.destination}) {
    const graph::Access& access = port->accesses.front();
    copy->uses.push_back({access.view.storage, access.range, access.writes});
  }
  return copy;
}

graph::Task task_of(const Batch& batch) {
  graph::Task task;
  for (const Work* work : batch) {
    for (const backend::Use& use : work->kernel->uses)
      task.touches.push_back({use.storage.get(), use.range, use.writes});
  }
  return task;
}

/// Batching runs a node early, so it is kept to those that then take little extra memory.
bool worth_batching(const Work& work) {
  constexpr int64_t kMostNewBytes = 1 << 20;
  const std::vector<backend::Use>& uses = work.kernel->uses;
  const auto is_cheap = [&](const backend::Use& use) {
    const auto updates = [&](const backend::Use& read) {
      return !read.writes && read.storage == use.storage;
    };
    return !use.writes || use.range.size() <= kMostNewBytes || std::ranges::any_of(uses, updates);
  };
  return (work.node->is<graph::Map>() || work.node->is<graph::Reduce>() ||
          work.node->is<graph::PackedProduct>()) &&
         std::ranges::all_of(uses, is_cheap);
}

/// A batch of several holds no more than `most_bytes`.
std::vector<Batch> batch(const std::vector<Work>& works, bool enabled, int64_t most_bytes) {
  std::unordered_map<std::string_view, size_t> kinds;
  std::vector<graph::Task> tasks;
  for (const Work& work : works) {
    graph::Task& task = tasks.emplace_back(task_of({&work}));
    const std::optional<std::string_view> key = work.kernel->batching_key();
    if (enabled && key && worth_batching(work))
      task.kind = kinds.try_emplace(*key, kinds.size()).first->second;
  }
  std::vector<Batch> batches;
  for (const std::vector<size_t>& group : graph::batch(tasks)) {
    int64_t bytes = 0;
    for (const size_t index : group) {
      const int64_t own = Footprint::of(*works[index].kernel);
      if (index == group.front() || bytes + own > most_bytes) {
        batches.emplace_back();
        bytes = 0;
      }
      batches.back().push_back(&works[index]);
      bytes += own;
    }
  }
  return batches;
}

/// Sharing a stage saves barriers, so where there are none each batch is a stage, and keeps its place.
std::vector<std::vector<size_t>> stages_of(const std::vector<Batch>& batches, bool runs_in_order) {
  if (runs_in_order) {
    std::vector<std::vector<size_t>> stages;
    while (stages.size() < batches.size()) stages.push_back({stages.size()});
    return stages;
  }
  std::vector<graph::Task> tasks;
  std::ranges::transform(batches, std::back_inserter(tasks), task_of);
  return graph::stage(tasks, kEarlyBytes);
}

}  // namespace

Planner::Planner(const backend::Device& device, backend::Tuning tuning, int64_t room)
    : device_(device.capabilities()),
      tuning_(std::move(tuning)),
      room_(room),
      compiler_(device.make_compiler()),
      plans_(kKernelsKept) {}

std::shared_ptr<const Plan> Planner::plan_for(graph::Window& window) {
  std::shared_ptr<const Plan> plan = plans_.find(window.key);
  if (!plan) {
    plan = std::make_shared<Plan>(make_plan(window, room_));
    plans_.insert(window.key, plan, plan->kernels + kPlanOverhead);
    ++counters().plans;
  }
  return plan;
}

void Planner::set_tuning(backend::Tuning tuning) {
  tuning_ = std::move(tuning);
  plans_.clear();
}

Plan Planner::make_plan(graph::Window& window, std::optional<int64_t> room) {
  const bool fusing = settings().fusion;
  std::vector<Node> nodes = std::move(window.nodes);
  // A step that took all the room would evict everything else, so fused and batched ones keep to a share.
  const auto fit_together = [&](const Node& host, const Node& guest) {
    return !room || !excessive_need(*room / 2, host, &guest);
  };
  const auto outlives = [&](const graph::Storage* storage) { return window.outlives(storage); };
  if (fusing) nodes = optimise(std::move(nodes), outlives, fit_together, device_);
  const std::vector<Work> works = lower(nodes);
  const std::vector<Batch> batches = batch(works, fusing, room.value_or(INT64_MAX) / 8);

  PlanWriter writer(window, room);
  for (const std::vector<size_t>& stage : stages_of(batches, device_.runs_in_order)) {
    for (const size_t index : stage) writer.add_step(batches[index]);
    writer.end_stage();
  }
  return writer.finish(*compiler_, tuning_);
}

backend::Kernels Planner::lower(const Node& node) const {
  if (!node.is<graph::Transfer>()) return compiler_->lower(node, tuning_);
  backend::Kernels kernels;
  kernels.push_back(copy_for(node.ports_of<graph::Transfer>()));
  return kernels;
}

std::vector<Work> Planner::lower(const std::vector<Node>& nodes) const {
  std::vector<Work> works;
  for (const Node& node : nodes) {
    const int64_t flops = node.flops();
    // A long expression takes longer than its loads and stores.
    const int64_t whole = node.work() + flops - 2 * node.multiply_adds();
    backend::Kernels kernels = lower(node);
    const backend::Kernel* const chief = std::ranges::min_element(kernels, {}, [](const auto& kernel) {
                                           return kernel->work.has_value();
                                         })->get();
    for (std::unique_ptr<backend::Kernel>& kernel : kernels) {
      const int64_t work = kernel->work.value_or(whole);
      const int64_t own_flops = kernel.get() == chief ? flops : 0;
      works.push_back({&node, std::move(kernel), own_flops, work});
    }
  }
  return works;
}

std::optional<int64_t> Planner::excessive_need(int64_t room, const Node& node, const Node* guest) const {
  Footprint footprint;
  footprint.add(node);
  if (guest != nullptr) footprint.add(*guest);
  // Finding the scratch means making the kernels.
  if (footprint.bytes() + device_.most_scratch_bytes > room) {
    for (const std::unique_ptr<backend::Kernel>& kernel : lower(node)) footprint.add(*kernel);
  }
  return footprint.bytes() > room ? std::optional(footprint.bytes()) : std::nullopt;
}

void Planner::require_room(const Node& node) const {
  if (const std::optional<int64_t> need = excessive_need(room_, node)) {
    fail<OutOfMemory>("{} is out of memory: {} needs {} at once, and the device has {} for tensors",
                      device_.name, node.name, format_bytes(*need), format_bytes(room_));
  }
}

}  // namespace pumice::runtime
