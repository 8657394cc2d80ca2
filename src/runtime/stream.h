#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "device/queue.h"
#include "graph/node.h"
#include "kernels/tuning.h"

namespace pumice::runtime {

class Executor;
class Planner;
struct KernelRun;

/// A point in a stream.
struct Event {
  device::Ticket ticket = 0;
  std::shared_ptr<const device::Timestamp> timestamp;
};

/// A device's one queue of deferred work. Nodes wait here until a window ends; then the window is
/// planned, or its plan found, and submitted. Thread-safe. It must outlive its storages.
///
/// Every call that waits for the device throws BadIndex if a kernel met one; the stream stays usable.
class Stream {
 public:
  Stream(const device::Adapter& adapter, kernels::Tuning tuning);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  const device::Capabilities& capabilities() const { return device_.capabilities(); }

  /// A storage that has no memory yet. Throws OutOfMemory now if it could not get any later.
  graph::StorageRef allocate(int64_t bytes);

  /// Queues `node`, whose storages must be this stream's. If it throws, the node was not queued.
  void enqueue(graph::Node node);

  /// `source` may change as soon as this returns.
  void upload(std::span<const std::byte> source, const graph::StorageRef& destination, int64_t offset);
  /// Runs the queue as far as `source` needs, and waits.
  void download(const graph::StorageRef& source, int64_t offset, std::span<std::byte> destination);

  /// Submits all queued work. The event completes when that has run.
  Event record_event(bool timed = false);
  bool has_completed(const Event& event) const;
  void wait(const Event& event);
  void synchronize() { wait(record_event()); }
  double milliseconds_between(const Event& start, const Event& end) const;
  /// Waits for what is already running, and leaves what is queued. For the end of the process.
  void drain();

  /// The most that storages may hold in all.
  int64_t budget_bytes() const { return budget_; }
  /// What living storages hold or have been promised.
  int64_t promised_bytes() const { return promised_; }
  int64_t reserved_bytes() const;
  void release_cached_memory();

  kernels::Tuning tuning();
  /// Applies to the work that is queued from here on.
  void set_tuning(kernels::Tuning tuning);
  /// Tuning::choose, for an operation that can be built from nodes in more than one way.
  size_t choose(const kernels::Choice& choice);

  /// Times each kernel that is queued between the two calls.
  void start_profile();
  std::vector<KernelRun> stop_profile();

 private:
  void append(graph::Node node);
  /// Submits the first `count` queued nodes as one window.
  void flush(size_t count);
  void flush() { flush(queued_.size()); }
  graph::StorageRef stage(std::span<const std::byte> source);

  device::Device device_;
  int64_t budget_;
  std::atomic<int64_t> promised_ = 0;
  std::atomic<int64_t> staging_ = 0;

  std::mutex mutex_;
  std::unique_ptr<Planner> planner_;
  std::unique_ptr<Executor> executor_;
  std::vector<graph::Node> queued_;
  int64_t queued_work_ = 0;
  /// How many nodes have left the queue.
  uint64_t flushed_ = 0;
};

}  // namespace pumice::runtime
