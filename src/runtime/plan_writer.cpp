#include "runtime/plan_writer.h"

#include <fmt/format.h>

#include "backend/allocator.h"
#include "graph/arena.h"
#include "runtime/footprint.h"

namespace pumice::runtime {
namespace {

/// The arena is held for the whole window. A larger temporary comes from the pool instead, where it can
/// take the place of tensors that the window frees.
constexpr int64_t kLargestInArena = 1 << 20;

}  // namespace

PlanWriter::PlanWriter(const graph::Window& window, std::optional<int64_t> room) : room_(room) {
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
      first.kernel->family, first.node->name,
      batch.size() > 1 ? fmt::format("{} tensors", batch.size()) : to_string(first.node->store().shape)};
  backend::Batch unlinked{.name = first.node->name};
  int64_t held = 0;
  for (const Work* work : batch) {
    unlinked.kernels.push_back(work->kernel.get());
    step.summary.flops += work->flops;
    unlinked.work += work->work;
    held += Footprint::of(*work->kernel);
    for (const backend::Use& use : work->kernel->uses) {
      step.uses.push_back(note(use));
      step.summary.bytes += use.range.size();
    }
  }
  largest_step_ = std::max(largest_step_, held);
  if (first.node->is<graph::Transfer>()) return;

  plan_.split_sums += first.kernel->family == backend::kSplitSum ? 1 : 0;
  unlinked_.push_back(std::move(unlinked));
  unlinked_steps_.push_back(plan_.steps.size() - 1);
}

Plan::Use PlanWriter::note(const backend::Use& use) {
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
        {round_up(bytes, backend::Allocator::kAlignment), life.first_stage.value_or(0), life.last_stage});
  }
  const graph::Arena arena = graph::plan_arena(lifetimes);
  // The arena is one more storage, of which a step may need all.
  if (room_ && largest_step_ + backend::Allocator::footprint(arena.bytes) > *room_ / 2) return;
  plan_.arena_bytes = arena.bytes;
  for (size_t index = 0; index < temporaries.size(); ++index)
    plan_.slots[temporaries[index]].arena_offset = arena.offsets[index];
}

Plan PlanWriter::finish(backend::Compiler& compiler, const backend::Tuning& tuning) {
  for (size_t index = 0; auto& executable : compiler.link(unlinked_, tuning)) {
    plan_.argument_bytes += executable->argument_bytes;
    plan_.steps[unlinked_steps_[index++]].executable = std::move(executable);
  }
  plan_memory();
  return std::move(plan_);
}

}  // namespace pumice::runtime
