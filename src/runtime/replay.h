#pragma once

#include "runtime/executor.h"

namespace pumice::runtime {

/// One run of a plan: binds a window's storages and scalars to it, and records its steps.
class Replay {
 public:
  Replay(Executor& executor, const Plan& plan, const graph::Window& window);

  void record(const Plan::Step& step);

 private:
  using Memory = std::unique_ptr<device::Allocation>;

  /// Where a slot's byte 0 is.
  struct Place {
    device::Allocation* memory = nullptr;
    int64_t offset = 0;

    graph::ByteRange addresses(graph::ByteRange range) const {
      return {memory->address() + offset + range.begin, memory->address() + offset + range.end};
    }
    device::Location location(graph::ByteRange range) const { return memory->location(offset + range.begin); }
  };

  bool is_scratch(size_t slot) const { return slot >= window_.slots.size(); }
  Memory& own_memory(size_t slot);
  void prepare_memory(const Plan::Step& step);
  void give_memory(size_t slot);
  uint64_t value_of(const Plan::Patch& patch) const;
  void issue(const Plan::Step& step);
  void issue_timed(const Plan::Step& step, Profiler& profiler);

  Executor& executor_;
  device::Queue& queue_;
  const Plan& plan_;
  const graph::Window& window_;
  std::vector<Place> places_;
  std::vector<Memory> scratch_;
  Memory arena_;
  Memory arguments_;
  int64_t argument_offset_ = 0;
  std::vector<uint32_t> words_;
};

}  // namespace pumice::runtime
