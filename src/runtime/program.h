#pragma once

#include "runtime/plan.h"
#include "runtime/stream.h"

namespace pumice::runtime {

/// Captured nodes, planned once to run on buffers that the caller names each time. It never changes, so
/// threads may share it. Its stream must outlive it.
class Program {
 public:
  /// The buffer for the storage with this number in `bound`.
  using Bindings = std::function<device::BufferRange(size_t)>;

  /// Every buffer's address and size is a multiple of this.
  static constexpr int64_t kAlignment = graph::Access::kAlignment;

  /// Runs the nodes that depend on nothing in `bound` now, and waits for them.
  Program(Stream& stream, std::vector<graph::Node> nodes, std::span<const graph::StorageRef> bound);

  /// Scratch holds a word for `graph::raise_fault`, and then the arguments and the temporaries.
  int64_t scratch_bytes() const { return arena_start_ + plan_->arena_bytes; }

  /// Begins and ends with a barrier. It allocates nothing.
  void record(const device::Commands& commands, const Bindings& bindings,
              const device::BufferRange& scratch) const;
  /// Runs on the stream's queue, with scratch of its own, and waits. Throws BadIndex if a kernel met one.
  void run(const Bindings& bindings) const;

 private:
  class Recording;

  /// Where a slot's byte 0 is.
  struct Place {
    enum class Base : uint8_t { Bound, Scratch, Nothing };
    Base base;
    size_t binding;
    int64_t offset;
  };

  void place_barriers();

  Stream& stream_;
  std::vector<graph::StorageRef> constants_;
  std::shared_ptr<const Plan> plan_;
  std::vector<uint64_t> scalars_;
  std::vector<Place> places_;
  std::vector<bool> follows_barrier_;
  int64_t arena_start_ = 0;
};

}  // namespace pumice::runtime
