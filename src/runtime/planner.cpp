#include "runtime/planner.h"

#include "base/counters.h"
#include "base/log.h"
#include "graph/dead_work.h"
#include "graph/fills.h"
#include "graph/fusion.h"
#include "graph/ordering.h"
#include "kernels/families.h"
#include "runtime/budget.h"
#include "runtime/plan_writer.h"

namespace pumice::runtime {
namespace {

using graph::Node;

constexpr size_t kPlansKept = 512;
/// The most memory that a window spends on running steps early, to save barriers.
constexpr int64_t kEarlyBytes = 2 << 20;

std::vector<Node> optimise(std::vector<Node> nodes, const graph::Outlives& outlives,
                           const graph::FitTogether& fit_together) {
  const size_t queued = nodes.size();
  graph::drop_dead_work(nodes, outlives);
  const size_t live = nodes.size();
  graph::forward_fills(nodes);
  nodes = graph::fuse(std::move(nodes), fit_together);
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
    int64_t flops = node.flops();
    // A long expression takes longer than its loads and stores.
    const int64_t whole = node.work() + flops - 2 * node.multiply_adds();
    for (kernels::Dispatch& dispatch : kernels::lower(node, target)) {
      const int64_t work = dispatch.work.value_or(whole);
      works.push_back({&node, std::move(dispatch), std::exchange(flops, 0), work});
    }
  }
  return works;
}

graph::Task task_of(const Batch& batch) {
  graph::Task task;
  for (const Work* work : batch) {
    for (const kernels::Use& use : work->dispatch.uses)
      task.touches.push_back({use.storage.get(), use.range, use.writes});
  }
  return task;
}

/// Batching runs a node early, so it is kept to those that then take little extra memory.
bool worth_batching(const Work& work) {
  constexpr int64_t kMostNewBytes = 1 << 20;
  const std::vector<kernels::Use>& uses = work.dispatch.uses;
  const auto is_cheap = [&](const kernels::Use& use) {
    const auto updates = [&](const kernels::Use& read) {
      return !read.writes && read.storage == use.storage;
    };
    return !use.writes || use.range.size() <= kMostNewBytes || std::ranges::any_of(uses, updates);
  };
  return (work.node->is<graph::Map>() || work.node->is<graph::Reduce>()) &&
         std::ranges::all_of(uses, is_cheap);
}

/// A batch of several holds no more than `most_bytes`.
std::vector<Batch> batch(const std::vector<Work>& works, bool enabled, int64_t most_bytes) {
  std::unordered_map<std::string_view, size_t> kinds;
  std::vector<graph::Task> tasks;
  for (const Work& work : works) {
    graph::Task& task = tasks.emplace_back(task_of({&work}));
    if (enabled && worth_batching(work))
      task.kind = kinds.try_emplace(work.dispatch.body, kinds.size()).first->second;
  }
  std::vector<Batch> batches;
  for (const std::vector<size_t>& group : graph::batch(tasks)) {
    int64_t bytes = 0;
    for (const size_t index : group) {
      const int64_t own = footprint_of(works[index].dispatch);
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

}  // namespace

Planner::Planner(const device::Device& device, kernels::Tuning tuning, int64_t room)
    : target_{device.capabilities(), std::move(tuning)}, room_(room), compiler_(device), plans_(kPlansKept) {}

std::shared_ptr<const Plan> Planner::plan_for(graph::Window& window) {
  std::shared_ptr<const Plan> plan = plans_.find(window.key);
  if (!plan) {
    plan = std::make_shared<Plan>(make_plan(window, room_));
    plans_.insert(window.key, plan);
    ++counters().plans;
  }
  return plan;
}

void Planner::set_tuning(kernels::Tuning tuning) {
  target_.tuning = std::move(tuning);
  plans_.clear();
}

Plan Planner::make_plan(graph::Window& window, std::optional<int64_t> room) {
  const bool fusing = settings().fusion;
  std::vector<Node> nodes = std::move(window.nodes);
  // A step that took all the room would evict everything else, so fused and batched ones keep to a share.
  const auto fit_together = [&](const Node& host, const Node& guest) {
    return !room || !excessive_need(*room / 2, target_, host, &guest);
  };
  const auto outlives = [&](const graph::Storage* storage) { return window.outlives(storage); };
  if (fusing) nodes = optimise(std::move(nodes), outlives, fit_together);
  const std::vector<Work> works = lower(nodes, target_);
  const std::vector<Batch> batches = batch(works, fusing, room.value_or(INT64_MAX) / 8);

  std::vector<graph::Task> tasks;
  std::ranges::transform(batches, std::back_inserter(tasks), task_of);
  PlanWriter writer(window, target_.device, room);
  for (const std::vector<size_t>& stage : graph::stage(tasks, kEarlyBytes)) {
    for (const size_t index : stage) writer.add_step(batches[index]);
    writer.end_stage();
  }
  if (const auto& listing = target_.tuning.listing) {
    for (const device::Shader& shader : writer.shaders()) listing->push_back(shader.source);
  }
  return writer.finish(compiler_);
}

}  // namespace pumice::runtime
