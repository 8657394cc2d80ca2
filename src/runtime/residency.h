#pragma once

#include <functional>

#include "graph/eviction.h"
#include "runtime/buffer.h"
#include "runtime/executor.h"

namespace pumice::runtime {

/// Gives storages their memory on the device and, when that is full, moves others to the host. Time is
/// counted in the steps of plans. Needs one caller at a time.
class Residency {
 public:
  /// Sets `next_step` of each storage that the plan still uses, and returns the number of its last step.
  using Foresight = std::function<uint64_t()>;

  Residency(Executor& executor, const Budget& budget) : executor_(executor), budget_(budget) {}

  /// Numbers the next step. A storage whose `last_step` is that number is not evicted for another.
  uint64_t begin_step() { return ++step_; }

  /// Gives all the storages of this step memory, with their contents, and says whether that moved anything.
  /// Throws OutOfMemory if the driver or the host has too little, and then no contents are lost.
  bool admit(std::vector<const graph::StorageRef*>& needed, const Foresight& foresee);

 private:
  using Memory = std::unique_ptr<backend::Allocation>;

  /// What is on the device, in order of address.
  struct Census {
    std::vector<graph::ByteRange> blocks;
    std::vector<graph::Tenant> tenants;
    std::vector<graph::StorageRef> storages;
  };

  bool place_in_free_memory(const graph::StorageRef& storage);
  bool place_by_evicting(const graph::StorageRef& storage, uint64_t last_planned_step);
  void make_way_for_all(std::span<const graph::StorageRef* const> needed, uint64_t last_planned_step);
  Memory allocate_for_restoring(int64_t bytes);
  Memory allocate_on_host(int64_t bytes);
  void evict(const Census& census, graph::Neighbours neighbours);
  Census take_census(uint64_t last_planned_step);
  double cost_of_evicting(const Buffer& buffer, uint64_t last_planned_step) const;
  void forget_departed();

  Executor& executor_;
  Budget budget_;
  uint64_t step_ = 0;
  /// Storages die on any thread, without the stream's lock, so this cannot be told when.
  std::vector<std::weak_ptr<graph::Storage>> residents_;
  size_t residents_last_counted_ = 0;
};

}  // namespace pumice::runtime
