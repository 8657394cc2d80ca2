#pragma once

#include "backend/allocator.h"
#include "graph/hazards.h"

namespace pumice::runtime {

/// Copies storages between the device and the host, on a queue of its own.
///
/// Each of the two queues waits only for those batches of the other that touch the same addresses. The host
/// runs ahead of both, so a copy starts well before the kernel that needs it, while earlier kernels run.
class Mover {
 public:
  /// Waits for `compute`, whose accesses so far it has not seen.
  Mover(const backend::Device& device, backend::Queue& compute);

  backend::Queue& queue() { return transfers_.queue; }

  void copy(const backend::Allocation& source, backend::Allocation& destination, int64_t bytes);
  /// Whether a copy into `memory` would have to wait for the very latest kernels.
  bool is_busy(const backend::Allocation& memory) const;

  /// To be called before and after each access by the compute queue is recorded.
  void before_compute(graph::ByteRange addresses, bool writes) {
    compute_.follow(transfers_, addresses, writes);
  }
  void after_compute(graph::ByteRange addresses, bool writes) { compute_.note(addresses, writes); }

 private:
  struct Lane {
    void follow(Lane& other, graph::ByteRange addresses, bool writes);
    void note(graph::ByteRange addresses, bool writes);

    backend::Queue& queue;
    graph::BatchHazards unfinished;
    backend::Ticket last_noted = 0;
  };

  /// Orders the next copy after those that it could race with.
  void separate(graph::ByteRange read, graph::ByteRange written);

  bool runs_in_order_;
  std::unique_ptr<backend::Queue> queue_;
  Lane compute_;
  Lane transfers_;
  /// Among the copies themselves.
  graph::HazardTracker hazards_;
};

}  // namespace pumice::runtime
