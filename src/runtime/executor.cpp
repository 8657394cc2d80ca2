#include "runtime/executor.h"

#include <atomic>

#include "base/check.h"
#include "base/counters.h"
#include "runtime/replay.h"

namespace pumice::runtime {
namespace {

using device::Allocation;
using device::Purpose;
using Memory = std::unique_ptr<Allocation>;

/// An endless run of independent commands must not grow the tracker without bound.
constexpr size_t kMostTrackedRanges = 4096;

graph::ByteRange addresses_in(const Allocation& memory, graph::ByteRange range) {
  return {memory.address() + range.begin, memory.address() + range.end};
}

}  // namespace

Executor::Executor(const device::Device& device)
    : queue_(device),
      allocators_{{{device, queue_, Purpose::Compute},
                   {device, queue_, Purpose::Upload},
                   {device, queue_, Purpose::Readback},
                   {device, queue_, Purpose::Arguments}}},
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
  counters().split_sums += plan->split_sums;
  cooling_.clear();
}

void Executor::copy(Allocation& source, int64_t source_offset, Allocation& destination,
                    int64_t destination_offset, int64_t bytes) {
  const graph::ByteRange read = addresses_in(source, {source_offset, source_offset + bytes});
  const graph::ByteRange written =
      addresses_in(destination, {destination_offset, destination_offset + bytes});
  if (!separate(read, false)) separate(written, true);
  queue_.copy(source.location(source_offset), destination.location(destination_offset), bytes);
  touch(source, read, false);
  touch(destination, written, true);
}

void Executor::start_profile() {
  require(!profiler_, "a profile is already being taken on this device");
  profiler_.emplace(queue_);
}

std::vector<KernelRun> Executor::stop_profile() {
  std::optional<Profiler> stopped = std::move(profiler_);
  profiler_.reset();
  return stopped ? stopped->take() : std::vector<KernelRun>();
}

uint32_t Executor::take_fault() {
  return std::atomic_ref(*reinterpret_cast<uint32_t*>(fault_flag_->mapped())).exchange(0);
}

bool Executor::separate(graph::ByteRange addresses, bool writes) {
  const bool needed = hazards_.conflicts(addresses, writes) || hazards_.size() > kMostTrackedRanges;
  if (needed) barrier();
  return needed;
}

void Executor::touch(Allocation& memory, graph::ByteRange addresses, bool writes) {
  hazards_.note(addresses, writes);
  memory.last_use = queue_.recording();
}

void Executor::barrier() {
  queue_.barrier();
  hazards_.note_barrier();
  cooling_.clear();
}

}  // namespace pumice::runtime
