#include "runtime/residency.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/check.h"
#include "base/counters.h"
#include "base/log.h"
#include "base/text.h"

namespace pumice::runtime {
namespace {

using backend::Purpose;
using graph::StorageRef;

/// Any copy takes as long as this many more bytes would.
constexpr int64_t kCopyOverhead = 64 << 10;

int64_t address_of(const StorageRef& storage) { return Buffer::of(storage).memory->address(); }

}  // namespace

bool Residency::admit(std::vector<const StorageRef*>& needed, const Foresight& foresee) {
  if (!budget_.evicts) {
    for (const StorageRef* storage : needed) {
      Buffer& buffer = Buffer::of(*storage);
      if (!buffer.memory) buffer.memory = executor_.allocate(Purpose::Compute, buffer.bytes);
    }
    return false;
  }

  std::ranges::sort(needed, std::greater(), [](const StorageRef* storage) { return (*storage)->bytes; });
  const auto fits = [&](const StorageRef* storage) { return place_in_free_memory(*storage); };
  const bool is_crowded = !std::ranges::all_of(needed, fits);
  if (is_crowded) make_way_for_all(needed, foresee());
  if (Mover* const mover = executor_.mover()) mover->queue().submit();
  return is_crowded;
}

void Residency::make_way_for_all(std::span<const StorageRef* const> needed, uint64_t last_planned_step) {
  executor_.release_cooling();
  const auto fits = [&](const StorageRef* storage) { return place_by_evicting(*storage, last_planned_step); };
  // No gap is long enough. So blocks go back to the driver, to be taken again in other sizes.
  for (bool was_emptied = false; !std::ranges::all_of(needed, fits);) {
    require<OutOfMemory>(!was_emptied,
                         "{} ran out of memory: the driver gave {}, which is too little for one kernel",
                         executor_.device_name(), format_bytes(executor_.compute_pool().reserved_bytes()));
    if (executor_.release_unused() > 0 && std::ranges::all_of(needed, fits)) return;
    {
      const Census census = take_census(last_planned_step);
      const std::optional<graph::Neighbours> block = graph::cheapest_block(census.blocks, census.tenants);
      was_emptied = !block;
      evict(census, block.value_or(graph::Neighbours{0, census.tenants.size()}));
    }
    executor_.release_unused();
  }
}

bool Residency::place_in_free_memory(const StorageRef& storage) {
  Buffer& buffer = Buffer::of(storage);
  if (buffer.memory) return true;
  Memory memory =
      buffer.spilled ? allocate_for_restoring(buffer.bytes) : executor_.compute_pool().allocate(buffer.bytes);
  if (!memory) return false;
  if (buffer.spilled) {
    executor_.start_moving().copy(*buffer.spilled, *memory, buffer.bytes);
    counters().restored_bytes += buffer.bytes;
  }
  if (residents_.size() > 2 * residents_last_counted_ + 64) forget_departed();
  buffer.memory = std::move(memory);
  if (!std::exchange(buffer.is_listed, true)) residents_.push_back(storage);
  return true;
}

bool Residency::place_by_evicting(const StorageRef& storage, uint64_t last_planned_step) {
  if (place_in_free_memory(storage)) return true;
  {
    const Census census = take_census(last_planned_step);
    const int64_t bytes = round_up(std::max<int64_t>(storage->bytes, 1), backend::Allocator::kAlignment);
    // So that a run of tiny tensors does not take a census each.
    const int64_t generous = std::max(bytes, std::min(budget_.device / 256, 4 * kCopyOverhead));
    std::optional<graph::Neighbours> gap = graph::cheapest_gap(census.blocks, census.tenants, generous);
    if (!gap) gap = graph::cheapest_gap(census.blocks, census.tenants, bytes);
    if (!gap) return false;
    evict(census, *gap);
  }
  return place_in_free_memory(storage);
}

/// The best fit is often what the last kernel has just freed, where the copy could not overlap with it.
Residency::Memory Residency::allocate_for_restoring(int64_t bytes) {
  constexpr size_t kMostTries = 4;
  std::vector<Memory> busy;
  while (busy.size() < kMostTries) {
    Memory memory = executor_.compute_pool().allocate(bytes);
    if (!memory) break;
    if (!executor_.start_moving().is_busy(*memory)) return memory;
    busy.push_back(std::move(memory));
  }
  return busy.empty() ? nullptr : std::move(busy.front());
}

Residency::Memory Residency::allocate_on_host(int64_t bytes) {
  try {
    return executor_.allocate(Purpose::Spill, bytes);
  } catch (const OutOfMemory&) {
    // Copies of what is also on the device only save time.
    for (const auto& resident : residents_) {
      const StorageRef storage = resident.lock();
      if (storage && Buffer::of(storage).memory) Buffer::of(storage).spilled.reset();
    }
    return executor_.allocate(Purpose::Spill, bytes);
  }
}

void Residency::evict(const Census& census, graph::Neighbours neighbours) {
  static std::once_flag warning;
  for (size_t index = neighbours.begin; index < neighbours.end; ++index) {
    std::call_once(warning, [&] {
      notify(
          "warning: tensors need more than the {} that {} has for them, so some now wait in the host's "
          "memory. That is slower, and gives the same results",
          format_bytes(budget_.device), executor_.device_name());
    });
    Buffer& buffer = Buffer::of(census.storages[index]);
    if (!buffer.spilled) {
      Memory copy = allocate_on_host(buffer.bytes);
      executor_.start_moving().copy(*buffer.memory, *copy, buffer.bytes);
      buffer.spilled = std::move(copy);
      counters().evicted_bytes += buffer.bytes;
    }
    buffer.give_up_memory();
  }
}

Residency::Census Residency::take_census(uint64_t last_planned_step) {
  forget_departed();
  Census census;
  for (const auto& [address, size] : executor_.compute_pool().blocks())
    census.blocks.push_back({address, address + size});
  for (const auto& resident : residents_) {
    if (StorageRef storage = resident.lock()) census.storages.push_back(std::move(storage));
  }
  std::ranges::sort(census.storages, {}, address_of);
  for (const StorageRef& storage : census.storages) {
    const Buffer& buffer = Buffer::of(storage);
    const int64_t address = address_of(storage);
    census.tenants.push_back(
        {{address, address + buffer.memory->size()}, cost_of_evicting(buffer, last_planned_step)});
  }
  return census;
}

/// The bytes to move, discounted by how long they can then stay away.
double Residency::cost_of_evicting(const Buffer& buffer, uint64_t last_planned_step) const {
  if (buffer.last_step == step_) return graph::Tenant::kMustStay;
  // Beyond the plan, what has waited longest is needed last: a backward pass retraces the forward one.
  const uint64_t next_step =
      buffer.next_step > step_ ? buffer.next_step : last_planned_step + (step_ - buffer.last_step);
  const auto steps_away = static_cast<double>(next_step - step_);
  return static_cast<double>((buffer.bytes + kCopyOverhead) * (buffer.spilled ? 1 : 2)) / steps_away;
}

void Residency::forget_departed() {
  std::erase_if(residents_, [](const std::weak_ptr<graph::Storage>& resident) {
    const StorageRef storage = resident.lock();
    if (!storage) return true;
    Buffer& buffer = Buffer::of(storage);
    buffer.is_listed = buffer.memory != nullptr;
    return !buffer.is_listed;
  });
  residents_last_counted_ = residents_.size();
}

}  // namespace pumice::runtime
