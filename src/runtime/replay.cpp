#include "runtime/replay.h"

#include <cstring>

#include "base/counters.h"
#include "base/log.h"
#include "runtime/buffer.h"

namespace pumice::runtime {
namespace {

using device::Purpose;

/// Holding on to more memory than this costs more than a barrier does.
constexpr int64_t kMostCoolingBytes = 1 << 20;

}  // namespace

Replay::Replay(Executor& executor, const Plan& plan, const graph::Window& window)
    : executor_(executor),
      queue_(executor.queue()),
      plan_(plan),
      window_(window),
      places_(plan.slots.size()),
      scratch_(plan.slots.size() - window.slots.size()) {
  if (plan.argument_buffer_bytes > 0)
    arguments_ = executor.allocate(Purpose::Arguments, plan.argument_buffer_bytes);
  if (plan.arena_bytes > 0) arena_ = executor.allocate(Purpose::Compute, plan.arena_bytes);
  for (size_t slot = 0; slot < window.slots.size(); ++slot)
    places_[slot] = {own_memory(slot).get(), window.slots[slot].origin};
}

void Replay::record(const Plan::Step& step) {
  prepare_memory(step);
  if (executor_.profiler_) {
    issue_timed(step, *executor_.profiler_);
  } else if (debugging(DebugLevel::Kernels)) {
    Profiler profiler(queue_);
    issue_timed(step, profiler);
    notify("{:10.3f} ms  {} {}", profiler.take().front().milliseconds, step.summary.operations,
           step.summary.extent);
  } else {
    issue(step);
  }

  for (const Plan::Use& use : step.uses) {
    const Place& place = places_[use.slot];
    executor_.touch(*place.memory, place.addresses(use.range), use.writes);
    if (use.writes && !is_scratch(use.slot))
      Buffer::of(window_.slots[use.slot].storage).last_write = queue_.recording();
  }
  counters().bytes_moved += step.summary.bytes;
  for (const size_t slot : step.retired) {
    Memory dead = std::move(own_memory(slot));
    if (dead && dead->size() <= kMostCoolingBytes) executor_.cooling_.push_back(std::move(dead));
  }
}

Replay::Memory& Replay::own_memory(size_t slot) {
  return is_scratch(slot) ? scratch_[slot - window_.slots.size()]
                          : Buffer::of(window_.slots[slot].storage).memory;
}

void Replay::prepare_memory(const Plan::Step& step) {
  // If a barrier is due anyway, having it first frees the cooling memory for this step's outputs.
  for (const Plan::Use& use : step.uses) {
    const Place& place = places_[use.slot];
    if (place.memory != nullptr && executor_.separate(place.addresses(use.range), use.writes)) break;
  }
  for (const Plan::Use& use : step.uses) {
    if (places_[use.slot].memory == nullptr) give_memory(use.slot);
  }
}

void Replay::give_memory(size_t slot) {
  const auto& [extent, arena_offset] = plan_.slots[slot];
  Place& place = places_[slot];
  graph::ByteRange fresh = extent;
  if (arena_offset) {
    place = {arena_.get(), *arena_offset - extent.begin};
  } else {
    Memory& memory = own_memory(slot);
    memory = executor_.allocate(Purpose::Compute,
                                is_scratch(slot) ? extent.end : window_.slots[slot].storage->bytes);
    place.memory = memory.get();
    fresh = {-place.offset, memory->size() - place.offset};
  }
  executor_.separate(place.addresses(fresh), true);
  if (settings().poison) {
    // All ones is a NaN in every float type, so an element that no kernel writes shows.
    queue_.fill(place.location(fresh), fresh.size(), ~0U);
    executor_.barrier();
  }
}

uint64_t Replay::value_of(const Plan::Patch& patch) const {
  switch (patch.source) {
    case Plan::Patch::Source::Slot: return places_[patch.index].addresses({patch.offset, patch.offset}).begin;
    case Plan::Patch::Source::Scalar: return window_.scalars[patch.index];
    case Plan::Patch::Source::FaultFlag: break;
  }
  return executor_.fault_flag_->address();
}

void Replay::issue(const Plan::Step& step) {
  if (!step.pipeline) {
    const Plan::Use& source = step.uses[0];
    const Plan::Use& destination = step.uses[1];
    queue_.copy(places_[source.slot].location(source.range),
                places_[destination.slot].location(destination.range), source.range.size());
    return;
  }
  words_ = step.words;
  for (const Plan::Patch& patch : step.patches) {
    const uint64_t value = value_of(patch);
    std::memcpy(&words_[patch.word], &value, patch.bytes);
  }
  if (const auto buffered = std::span(words_).subspan(step.pushed_words); !buffered.empty()) {
    const int64_t address = arguments_->address() + argument_offset_;
    std::memcpy(words_.data(), &address, sizeof address);
    std::memcpy(arguments_->mapped() + argument_offset_, buffered.data(), buffered.size_bytes());
    argument_offset_ += static_cast<int64_t>(buffered.size_bytes());
    arguments_->last_use = queue_.recording();
  }
  queue_.dispatch(*step.pipeline, std::span(words_).first(step.pushed_words), step.grid);
}

void Replay::issue_timed(const Plan::Step& step, Profiler& profiler) {
  executor_.barrier();
  profiler.begin(step.summary);
  issue(step);
  profiler.end();
}

}  // namespace pumice::runtime
