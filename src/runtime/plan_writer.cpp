#include "runtime/plan_writer.h"

#include <fmt/format.h>

#include <unordered_set>

#include "backend/allocator.h"
#include "graph/arena.h"
#include "runtime/footprint.h"

namespace pumice::runtime {
namespace {

/// The arena is held for the whole window. A larger temporary comes from the pool instead, where it can
/// take the place of tensors that the window frees.
constexpr int64_t kLargestInArena = 1 << 20;

/// A strided view moves fewer bytes than it spans, and a gather fewer than it could reach.
int64_t bytes_moved(const backend::Use& use, const graph::Node& node) {
  std::optional<int64_t> most;
  node.for_each_access([&](const graph::Access& access) {
    if (access.view.storage != use.storage || access.range != use.range) return;
    const int64_t own = access.view.numel() * size_of(access.view.dtype);
    // Accesses that roam may share a use, and each touch other elements.
    most = access.roams ? most.value_or(0) + own : std::max(most.value_or(0), own);
  });
  return std::min(use.range.size(), most.value_or(INT64_MAX));
}

/// Each port makes a pass of its own, but a packed product reads a block's codes and scales together.
int64_t passes_over(const graph::StorageRef& storage, const graph::Node& node) {
  const auto reads_it = [&](const graph::Access& access) {
    return !access.writes && access.view.storage == storage;
  };
  const int64_t ports = std::ranges::count_if(
      node.ports, [&](const graph::Port& port) { return std::ranges::any_of(port.accesses, reads_it); });
  return node.is<graph::PackedProduct>() ? 1 : std::max<int64_t>(ports, 1);
}

/// Reads that interleave move each byte once in a pass.
int64_t bytes_moved(const Work& work) {
  const graph::Node& node = *work.node;
  int64_t total = 0;
  std::unordered_map<const graph::Storage*, int64_t> read;
  for (const backend::Use& use : work.kernel->uses) {
    int64_t own = bytes_moved(use, node);
    if (!use.writes) {
      int64_t& so_far = read[use.storage.get()];
      own = std::min(own, passes_over(use.storage, node) * use.storage->bytes - so_far);
      so_far += own;
    }
    total += own;
  }
  return total;
}

}  // namespace

PlanWriter::PlanWriter(const graph::Window& window, std::optional<int64_t> room)
    : window_(window), room_(room) {
  for (const graph::Window::Slot& slot : window.slots)
    lives_[slot_of(*slot.storage)].outlives = slot.outlives;
}

size_t PlanWriter::slot_of(const graph::Storage& storage) {
  const auto [entry, is_new] = slots_.try_emplace(&storage, slots_.size());
  if (is_new) {
    lives_.emplace_back();
    plan_.slots.push_back({round_up(storage.bytes, graph::Access::kAlignment)});
  }
  return entry->second;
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
    step.summary.bytes += bytes_moved(*work);
    for (const backend::Use& use : work->kernel->uses) step.uses.push_back(note(use));
  }
  plan_.kernels += batch.size();
  largest_step_ = std::max(largest_step_, held);
  if (first.node->is<graph::Transfer>()) return;

  plan_.split_sums += first.kernel->family == backend::kSplitSum ? 1 : 0;
  unlinked_.push_back(std::move(unlinked));
  unlinked_steps_.push_back(plan_.steps.size() - 1);
}

Plan::Use PlanWriter::note(const backend::Use& use) {
  const size_t slot = slot_of(*use.storage);
  Life& life = lives_[slot];
  if (!life.first_stage) {
    life.first_stage = stage_;
    life.is_first_written = use.writes;
    used_.push_back(slot);
  }
  life.last_stage = stage_;
  life.last_step = plan_.steps.size() - 1;
  const size_t part = slot < window_.slots.size() ? window_.part_of(slot, use.range) : graph::Window::kWhole;
  return {slot, part, use.range.moved_by(-window_.origins[part]), use.writes};
}

void PlanWriter::plan_memory() {
  std::vector<size_t> temporaries;
  std::vector<graph::Lifetime> lifetimes;
  for (const size_t slot : used_) {
    const Life& life = lives_[slot];
    if (life.outlives) continue;
    plan_.steps[life.last_step].retired.push_back(slot);
    const int64_t bytes = plan_.slots[slot].bytes;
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
  std::unordered_set<const Chore*> listed;
  for (size_t index = 0; auto& executable : compiler.link(unlinked_, tuning)) {
    const std::shared_ptr<const Chore>& chore = executable->preparation;
    if (chore && !chore->is_done() && listed.insert(chore.get()).second) plan_.chores.push_back(chore);
    plan_.argument_bytes += executable->argument_bytes;
    plan_.steps[unlinked_steps_[index++]].executable = std::move(executable);
  }
  plan_memory();
  return std::move(plan_);
}

}  // namespace pumice::runtime
