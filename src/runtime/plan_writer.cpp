#include "runtime/plan_writer.h"

#include <fmt/format.h>

#include "device/allocator.h"
#include "graph/arena.h"
#include "runtime/budget.h"

namespace pumice::runtime {
namespace {

/// The arena is held for the whole window. A larger temporary comes from the pool instead, where it can
/// take the place of tensors that the window frees.
constexpr int64_t kLargestInArena = 1 << 20;

}  // namespace

PlanWriter::PlanWriter(const graph::Window& window, const device::Capabilities& device,
                       std::optional<int64_t> room)
    : device_(device), room_(room) {
  for (const graph::Window::Slot& slot : window.slots) {
    slot_of_.emplace(slot.storage.get(), lives_.size());
    lives_.push_back({.outlives = slot.outlives});
  }
  plan_.slots.resize(lives_.size());
}

void PlanWriter::add_step(const Batch& batch) {
  const Work& first = *batch.front();
  Plan::Step& step = plan_.steps.emplace_back();
  step.summary = {
      first.dispatch.family, first.node->name,
      batch.size() > 1 ? fmt::format("{} tensors", batch.size()) : to_string(first.node->store().shape)};
  std::vector<const kernels::Dispatch*> dispatches;
  int64_t held = 0;
  for (const Work* work : batch) {
    dispatches.push_back(&work->dispatch);
    step.summary.flops += work->flops;
    step.work += work->work;
    held += footprint_of(work->dispatch);
    for (const kernels::Use& use : work->dispatch.uses) {
      step.uses.push_back(note(use));
      step.summary.bytes += use.range.size();
    }
  }
  largest_step_ = std::max(largest_step_, held);
  if (first.node->is<graph::Transfer>()) return;

  kernels::Launch launch = kernels::link(dispatches, device_);
  step.groups = launch.groups;
  step.pieces = std::clamp<int64_t>(ceil_div(step.work, most_work_in_a_submit(device_)), 1, step.groups);
  step.words = std::move(launch.words);
  step.pushed_words = launch.pushed_words;
  for (const kernels::Launch::Patch& patch : launch.patches) step.patches.push_back(bind(patch));
  plan_.argument_buffer_bytes += static_cast<int64_t>(4 * (step.words.size() - step.pushed_words));
  plan_.split_sums += first.dispatch.family == kernels::kSplitSum ? 1 : 0;
  shaders_.push_back(
      {std::string(first.dispatch.family), std::move(launch.source), first.dispatch.full_subgroups});
}

Plan::Use PlanWriter::note(const kernels::Use& use) {
  const size_t slot = slot_of_.try_emplace(use.storage.get(), slot_of_.size()).first->second;
  lives_.resize(slot_of_.size());
  plan_.slots.resize(slot_of_.size());
  Life& life = lives_[slot];
  graph::ByteRange& extent = plan_.slots[slot].extent;
  const graph::ByteRange vectors{round_down(use.range.begin, graph::Access::kAlignment),
                                 -round_down(-use.range.end, graph::Access::kAlignment)};
  if (!life.first_stage) {
    life.first_stage = stage_;
    life.is_first_written = use.writes;
    extent = vectors;
    used_.push_back(slot);
  }
  life.last_stage = stage_;
  life.last_step = plan_.steps.size() - 1;
  extent = {std::min(extent.begin, vectors.begin), std::max(extent.end, vectors.end)};
  return {slot, use.range, use.writes};
}

Plan::Patch PlanWriter::bind(const kernels::Launch::Patch& patch) const {
  using Source = Plan::Patch::Source;
  const auto bytes = static_cast<size_t>(patch.bytes);
  if (const auto* address = std::get_if<kernels::Address>(&patch.binding)) {
    return {patch.word, bytes, Source::Slot, slot_of_.at(address->storage.get()), address->offset};
  }
  if (const auto* scalar = std::get_if<kernels::WindowScalar>(&patch.binding)) {
    return {patch.word, bytes, Source::Scalar, scalar->index, 0};
  }
  return {patch.word, bytes, Source::FaultFlag, 0, 0};
}

void PlanWriter::plan_memory() {
  std::vector<size_t> temporaries;
  std::vector<graph::Lifetime> lifetimes;
  for (const size_t slot : used_) {
    const Life& life = lives_[slot];
    if (life.outlives) continue;
    plan_.steps[life.last_step].retired.push_back(slot);
    const int64_t bytes = plan_.slots[slot].extent.size();
    if (room_ && (!life.is_first_written || bytes > kLargestInArena)) continue;
    temporaries.push_back(slot);
    lifetimes.push_back(
        {round_up(bytes, device::Allocator::kAlignment), life.first_stage.value_or(0), life.last_stage});
  }
  const graph::Arena arena = graph::plan_arena(lifetimes);
  // The arena is one more storage, of which a step may need all.
  if (room_ && largest_step_ + device::Allocator::footprint(arena.bytes) > *room_ / 2) return;
  plan_.arena_bytes = arena.bytes;
  for (size_t index = 0; index < temporaries.size(); ++index)
    plan_.slots[temporaries[index]].arena_offset = arena.offsets[index];
}

Plan PlanWriter::finish(device::Compiler& compiler) {
  const auto pipelines = compiler.compile(shaders_);
  auto next = pipelines.begin();
  for (Plan::Step& step : plan_.steps) {
    if (!step.words.empty()) step.pipeline = *next++;
  }
  plan_memory();
  return std::move(plan_);
}

}  // namespace pumice::runtime
