#include "runtime/replay.h"

#include <ranges>
#include <utility>

#include "base/counters.h"
#include "base/log.h"

namespace pumice::runtime {
namespace {

/// Holding on to more memory than this costs more than a barrier does.
constexpr int64_t kMostCoolingBytes = 1 << 20;

}  // namespace

Replay::Replay(Executor& executor, Residency& residency, std::shared_ptr<const Plan> plan,
               const graph::Window& window)
    : executor_(executor),
      residency_(residency),
      queue_(executor.queue()),
      plan_(std::move(plan)),
      recorder_(executor, plan_),
      window_slots_(window.slots.size()),
      origins_(window.origins) {
  scalars = window.scalars;
  fault_flag = executor.fault_flag_address();
  arguments = recorder_.argument_space();
  // Places point into this.
  scratch_.reserve(1 + plan_->slots.size() - window.slots.size());
  const graph::StorageRef& arena = add_scratch(plan_->arena_bytes);
  places_.reserve(plan_->slots.size());
  for (const auto& [bytes, arena_offset] : plan_->slots) {
    const size_t slot = places_.size();
    Place place{slot < window.slots.size() ? &window.slots[slot].storage : &add_scratch(bytes), 0};
    const bool is_new = !place.buffer().memory && !place.buffer().spilled;
    if (is_new && arena_offset) place = {&arena, *arena_offset};
    places_.push_back(place);
    if (settings().poison) unwritten_.push_back(is_new);
  }
}

const graph::StorageRef& Replay::add_scratch(int64_t bytes) {
  return scratch_.emplace_back(std::make_shared<Buffer>(bytes, scratch_bytes_));
}

bool Replay::advance() {
  const backend::Ticket first = queue_.recording();
  while (step_ < plan_->steps.size()) {
    if (queue_.recording() != first) return false;
    if (awaited() != nullptr) {
      queue_.submit();
      return false;
    }
    const Plan::Step& step = plan_->steps[step_];
    if (part_ == 0) prepare_memory(step);
    if (executor_.profiler() != nullptr || debugging(DebugLevel::Kernels)) {
      issue_timed(step);
    } else {
      issue(step);
    }
    if (part_ < step.parts()) continue;
    if (step.executable) arguments.skip(step.executable->argument_bytes);
    retire(step);
    ++step_;
    part_ = 0;
  }
  counters().split_sums += plan_->split_sums;
  executor_.release_cooling();
  return true;
}

const Chore* Replay::awaited() const {
  if (step_ == plan_->steps.size() || !plan_->steps[step_].executable) return nullptr;
  const Chore* const chore = plan_->steps[step_].executable->preparation.get();
  return chore != nullptr && !chore->is_done() ? chore : nullptr;
}

void Replay::prepare_memory(const Plan::Step& step) {
  const auto separate = [&](const Plan::Use& use) { executor_.separate(addresses(use), use.writes); };
  clock_ = residency_.begin_step();
  homeless_.clear();
  needed_.clear();
  // If a barrier is due anyway, having it first frees the cooling memory for this step's outputs.
  for (const Plan::Use& use : step.uses) {
    const Place& place = places_[use.slot];
    if (std::exchange(place.buffer().last_step, clock_) != clock_) needed_.push_back(place.storage);
    if (place.buffer().memory) {
      separate(use);
    } else {
      homeless_.push_back(&use);
    }
  }
  const bool has_moved = !homeless_.empty() && residency_.admit(needed_, [&] { return foresee(); });
  if (has_moved) {
    std::ranges::for_each(step.uses, separate);
  } else {
    for (const Plan::Use* use : homeless_) separate(*use);
  }
  if (!unwritten_.empty()) poison_new_memory(step);
}

uint64_t Replay::foresee() const {
  const auto later_steps = std::span(plan_->steps).subspan(step_ + 1);
  uint64_t clock = clock_ + later_steps.size();
  for (const Plan::Step& step : std::views::reverse(later_steps)) {
    for (const Plan::Use& use : step.uses) places_[use.slot].buffer().next_step = clock;
    --clock;
  }
  return clock_ + later_steps.size();
}

void Replay::poison_new_memory(const Plan::Step& step) {
  for (const Plan::Use& use : step.uses) {
    if (!unwritten_[use.slot]) continue;
    unwritten_[use.slot] = false;
    const Place& place = places_[use.slot];
    backend::Allocation& memory = *place.buffer().memory;
    const bool is_in_arena = place.storage == &scratch_.front();
    const graph::ByteRange fresh{0, is_in_arena ? plan_->slots[use.slot].bytes : memory.size()};
    executor_.separate(place.addresses(fresh), true);
    // All ones is a NaN in every float type, so an element that no kernel writes shows.
    queue_.fill(place.location(fresh), fresh.size(), ~0U);
    executor_.touch(memory, place.addresses(fresh), true);
    place.buffer().note_write();
    executor_.barrier();
  }
}

int64_t Replay::address(size_t use) const { return addresses(plan_->steps[step_].uses[use]).begin; }

std::shared_ptr<backend::Memo>* Replay::memo(size_t use) const {
  const auto& [slot, part, range, writes] = plan_->steps[step_].uses[use];
  const bool is_scratch = slot >= window_slots_ || places_[slot].storage == &scratch_.front();
  return writes || is_scratch ? nullptr : &places_[slot].buffer().memo;
}

void Replay::issue(const Plan::Step& step) {
  if (step.executable) {
    recorder_.run(*step.executable, *this, part_);
  } else {
    queue_.copy(location(step.uses[0]), location(step.uses[1]), step.uses[0].range.size());
  }
  ++part_;
  note_accesses(step);
}

void Replay::issue_timed(const Plan::Step& step) {
  Profiler lone(queue_);
  Profiler& profiler = executor_.profiler() != nullptr ? *executor_.profiler() : lone;
  executor_.barrier();
  profiler.begin(step.summary);
  while (part_ < step.parts()) issue(step);
  profiler.end();
  for (const KernelRun& run : lone.take())
    notify("{:10.3f} ms  {} {}", run.milliseconds, step.summary.operations, step.summary.extent);
}

void Replay::note_accesses(const Plan::Step& step) {
  for (const Plan::Use& use : step.uses) {
    Buffer& buffer = places_[use.slot].buffer();
    executor_.touch(*buffer.memory, addresses(use), use.writes);
    if (!use.writes) continue;
    buffer.last_write = queue_.recording();
    buffer.note_write();
  }
}

void Replay::retire(const Plan::Step& step) {
  counters().bytes_moved += step.summary.bytes;
  for (const size_t slot : step.retired) {
    if (places_[slot].storage == &scratch_.front()) continue;
    Buffer& buffer = places_[slot].buffer();
    buffer.spilled.reset();
    auto dead = buffer.give_up_memory();
    if (dead->size() <= kMostCoolingBytes) executor_.cool(std::move(dead));
  }
}

}  // namespace pumice::runtime
