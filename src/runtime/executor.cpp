#include "runtime/executor.h"

#include <atomic>
#include <cstring>

#include "base/check.h"
#include "base/counters.h"
#include "base/log.h"
#include "runtime/buffer.h"

namespace pumice::runtime {
namespace {

using device::Allocation;
using device::Purpose;
using Memory = std::unique_ptr<Allocation>;

/// An endless run of independent commands must not grow the tracker without bound.
constexpr size_t kMostTrackedRanges = 4096;
/// Holding on to more memory than this costs more than a barrier does.
constexpr int64_t kMostCoolingBytes = 1 << 20;

graph::ByteRange addresses(const Allocation& memory, graph::ByteRange range) {
  return {memory.address() + range.begin, memory.address() + range.end};
}

}  // namespace

/// One run of a plan.
class Executor::Replay {
 public:
  Replay(Executor& executor, const Plan& plan, const graph::Window& window)
      : executor_(executor),
        queue_(executor.queue_),
        plan_(plan),
        window_(window),
        scratch_(plan.scratch_bytes.size()) {
    if (plan.argument_buffer_bytes > 0)
      arguments_ = executor.allocate(Purpose::Upload, plan.argument_buffer_bytes);
  }

  void record(const Plan::Step& step) {
    prepare_memory(step);
    const auto start = debugging(DebugLevel::Kernels) ? queue_.timestamp() : nullptr;
    if (step.pipeline) {
      dispatch(step);
    } else {
      const Plan::Use& source = step.uses[0];
      const Plan::Use& destination = step.uses[1];
      queue_.copy(memory(source.slot)->location(source.range.begin),
                  memory(destination.slot)->location(destination.range.begin), source.range.size());
    }
    note_uses(step);
    if (start) report_time(step, *start);
    for (const size_t slot : step.retired) retire(std::move(memory(slot)));
  }

 private:
  bool is_scratch(size_t slot) const { return slot >= window_.slots.size(); }
  Memory& memory(size_t slot) {
    return is_scratch(slot) ? scratch_[slot - window_.slots.size()] : Buffer::of(window_.slots[slot]).memory;
  }
  int64_t bytes(size_t slot) const {
    return is_scratch(slot) ? plan_.scratch_bytes[slot - window_.slots.size()] : window_.slots[slot]->bytes;
  }

  void prepare_memory(const Plan::Step& step) {
    // If a barrier is due anyway, having it first frees the cooling memory for this step's outputs.
    for (const Plan::Use& use : step.uses) {
      if (memory(use.slot) && executor_.separate(*memory(use.slot), use.range, use.writes)) break;
    }
    for (const Plan::Use& use : step.uses) {
      Memory& place = memory(use.slot);
      if (place) continue;
      place = executor_.allocate(Purpose::Compute, bytes(use.slot));
      if (settings().poison) poison(*place);
      executor_.separate(*place, {0, place->size()}, true);
    }
  }

  /// All ones is a NaN in every float type, so an element that no kernel writes shows.
  void poison(Allocation& fresh) {
    executor_.separate(fresh, {0, fresh.size()}, true);
    queue_.fill(fresh.location(), fresh.size(), ~0U);
    executor_.touch(fresh, {0, fresh.size()}, true);
  }

  uint64_t value_of(const Plan::Patch& patch) {
    switch (patch.source) {
      case Plan::Patch::Source::Slot: return memory(patch.index)->address() + patch.offset;
      case Plan::Patch::Source::Scalar: return window_.scalars[patch.index];
      case Plan::Patch::Source::FaultFlag: break;
    }
    return executor_.fault_flag_->address();
  }

  void dispatch(const Plan::Step& step) {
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

  void note_uses(const Plan::Step& step) {
    int64_t moved = 0;
    for (const Plan::Use& use : step.uses) {
      executor_.touch(*memory(use.slot), use.range, use.writes);
      if (use.writes && !is_scratch(use.slot))
        Buffer::of(window_.slots[use.slot]).last_write = queue_.recording();
      moved += use.range.size();
    }
    counters().bytes_moved += moved;
  }

  void retire(Memory dead) {
    if (dead->size() <= kMostCoolingBytes) executor_.cooling_.push_back(std::move(dead));
  }

  void report_time(const Plan::Step& step, const device::Timestamp& start) {
    const auto end = queue_.timestamp();
    queue_.wait(queue_.submit());
    notify("{:10.3f} ms  {}", queue_.milliseconds_between(start, *end), step.label);
  }

  Executor& executor_;
  device::Queue& queue_;
  const Plan& plan_;
  const graph::Window& window_;
  std::vector<Memory> scratch_;
  Memory arguments_;
  int64_t argument_offset_ = 0;
  std::vector<uint32_t> words_;
};

Executor::Executor(const device::Device& device)
    : queue_(device),
      allocators_{{{device, queue_, Purpose::Compute},
                   {device, queue_, Purpose::Upload},
                   {device, queue_, Purpose::Readback}}},
      fault_flag_(allocate(Purpose::Readback, sizeof(uint32_t))) {
  take_fault();
}

Memory Executor::allocate(Purpose purpose, int64_t bytes) {
  device::Allocator& allocator = allocators_[static_cast<size_t>(purpose)];
  try {
    return allocator.allocate(bytes);
  } catch (const OutOfMemory&) {
    release_unused();
    return allocator.allocate(bytes);
  }
}

void Executor::release_unused() {
  queue_.wait(queue_.submit());
  cooling_.clear();
  for (device::Allocator& allocator : allocators_) allocator.release_unused();
}

int64_t Executor::reserved_bytes() const {
  int64_t total = 0;
  for (const device::Allocator& allocator : allocators_) total += allocator.reserved_bytes();
  return total;
}

void Executor::record(const std::shared_ptr<const Plan>& plan, const graph::Window& window) {
  if (plan->steps.empty()) return;
  Replay replay(*this, *plan, window);
  // Before, in case recording fails, and after, in case it had to submit on the way.
  queue_.keep_alive(plan);
  for (const Plan::Step& step : plan->steps) replay.record(step);
  queue_.keep_alive(plan);
  cooling_.clear();
}

void Executor::copy(Allocation& source, int64_t source_offset, Allocation& destination,
                    int64_t destination_offset, int64_t bytes) {
  const graph::ByteRange read{source_offset, source_offset + bytes};
  const graph::ByteRange written{destination_offset, destination_offset + bytes};
  if (!separate(source, read, false)) separate(destination, written, true);
  queue_.copy(source.location(source_offset), destination.location(destination_offset), bytes);
  touch(source, read, false);
  touch(destination, written, true);
}

uint32_t Executor::take_fault() {
  return std::atomic_ref(*reinterpret_cast<uint32_t*>(fault_flag_->mapped())).exchange(0);
}

bool Executor::separate(const Allocation& memory, graph::ByteRange range, bool writes) {
  const bool needed =
      hazards_.conflicts(addresses(memory, range), writes) || hazards_.size() > kMostTrackedRanges;
  if (needed) barrier();
  return needed;
}

void Executor::touch(Allocation& memory, graph::ByteRange range, bool writes) {
  hazards_.note(addresses(memory, range), writes);
  memory.last_use = queue_.recording();
}

void Executor::barrier() {
  queue_.barrier();
  hazards_.note_barrier();
  cooling_.clear();
}

}  // namespace pumice::runtime
