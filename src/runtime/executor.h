#pragma once

#include "device/allocator.h"
#include "graph/hazards.h"
#include "graph/window.h"
#include "runtime/profiler.h"

namespace pumice::runtime {

/// Gives plans their memory and records them. Needs one caller at a time.
class Executor {
 public:
  explicit Executor(const device::Device& device);

  device::Queue& queue() { return queue_; }
  const device::Queue& queue() const { return queue_; }

  /// When the driver refuses, returns idle blocks to it and tries once more.
  std::unique_ptr<device::Allocation> allocate(device::Purpose purpose, int64_t bytes);
  /// Waits for the device, then returns all idle blocks to the driver.
  void release_unused();
  int64_t reserved_bytes() const;

  /// Records `plan` for the storages and scalars of `window`, without submitting.
  void record(const std::shared_ptr<const Plan>& plan, const graph::Window& window);
  /// Records a copy between allocations.
  void copy(device::Allocation& source, int64_t source_offset, device::Allocation& destination,
            int64_t destination_offset, int64_t bytes);

  /// From here on, steps run one at a time and are timed. Throws InvalidArgument if they already are.
  void start_profile();
  std::vector<KernelRun> stop_profile();

  /// The code that a finished kernel left to report a bad index, or zero. Reading clears it.
  uint32_t take_fault();

 private:
  friend class Replay;

  /// Adds a barrier if an access to these addresses could race with an earlier command.
  bool separate(graph::ByteRange addresses, bool writes);
  void touch(device::Allocation& memory, graph::ByteRange addresses, bool writes);
  void barrier();

  device::Queue queue_;
  std::array<device::Allocator, 4> allocators_;
  std::unique_ptr<device::Allocation> fault_flag_;
  graph::HazardTracker hazards_;
  std::optional<Profiler> profiler_;
  /// Memory that is free, but that would need a barrier before it could be used again.
  std::vector<std::unique_ptr<device::Allocation>> cooling_;
};

}  // namespace pumice::runtime
