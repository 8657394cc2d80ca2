#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "base/lru_cache.h"
#include "runtime/executor.h"

namespace pumice::runtime {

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
  explicit Stream(const device::Adapter& adapter);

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
  int64_t reserved_bytes() const { return executor_.reserved_bytes(); }
  void release_cached_memory();

  /// Makes every matmul and convolution from here on use `tile`, or with null choose again.
  void pin_tile(const kernels::MatmulTile* tile);

 private:
  void append(graph::Node node);
  /// Submits the first `count` queued nodes as one window.
  void flush(size_t count);
  void flush() { flush(queued_.size()); }
  void run(graph::Window& window);
  graph::StorageRef stage(std::span<const std::byte> source);

  device::Device device_;
  int64_t budget_;
  std::atomic<int64_t> promised_ = 0;
  std::atomic<int64_t> staging_ = 0;

  std::mutex mutex_;
  kernels::Target target_;
  device::Compiler compiler_;
  Executor executor_;
  LruCache<Plan> plans_;
  std::vector<graph::Node> queued_;
  int64_t queued_work_ = 0;
  /// How many nodes have left the queue.
  uint64_t flushed_ = 0;
};

}  // namespace pumice::runtime
