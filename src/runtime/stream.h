#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "device/queue.h"
#include "graph/node.h"
#include "kernels/tuning.h"
#include "runtime/budget.h"

namespace pumice::graph {
struct Window;
}

namespace pumice::runtime {

struct Buffer;
class Executor;
class Planner;
class Residency;
struct KernelRun;
struct Plan;

/// A point in a stream.
struct Event {
  device::Ticket ticket = 0;
  std::shared_ptr<const device::Timestamp> timestamp;
};

/// A device's one queue of deferred work. Nodes wait here until a window ends; then the window is
/// planned, or its plan found, and submitted. Thread-safe. It must outlive its storages.
///
/// Every call that waits for a result throws BadIndex if a kernel met one, and any call that has to wait may
/// throw Interrupted. After either, the stream stays usable. Once the device is lost, they throw DeviceError.
class Stream {
 public:
  Stream(const device::Adapter& adapter, kernels::Tuning tuning, std::optional<int64_t> memory_limit);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  const device::Device& device() const { return device_; }
  const device::Capabilities& capabilities() const { return device_.capabilities(); }

  /// A storage that has no memory yet. Throws OutOfMemory now if it could not get any later.
  graph::StorageRef allocate(int64_t bytes);

  /// Queues `node`, whose storages must be this stream's. Throws OutOfMemory if they cannot all be on the
  /// device at once. If it throws, the node was not queued.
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

  const Budget& budget() const { return budget_; }
  int64_t reserved_bytes() const;
  void release_cached_memory();

  kernels::Tuning tuning();
  /// Applies to the work that is queued from here on.
  void set_tuning(kernels::Tuning tuning);
  /// Tuning::choose, for an operation that can be built from nodes in more than one way.
  size_t choose(const kernels::Choice& choice);

  // These serve Program.

  /// The nodes that `work` queues, which do not run. The storages that it allocates are only names, and may
  /// not be queued outside a capture. It may not upload or download.
  static std::vector<graph::Node> capture(const std::function<void()>& work);
  Plan plan_in_one_arena(graph::Window& window);
  /// A storage that has its memory now, and keeps it. The budget does not cover it.
  graph::StorageRef allocate_pinned(int64_t bytes);
  /// Submits all queued work, and then what `record` adds, which may touch only pinned or foreign memory.
  Event submit_after(const std::function<void(device::Queue&)>& record);

  /// Times each kernel that is queued between the two calls.
  void start_profile();
  std::vector<KernelRun> stop_profile();

 private:
  using Lock = std::unique_lock<std::mutex>;
  struct Run;

  /// With no heavy node in sight a window grows to this, so that an optimizer's step stays in one piece.
  static constexpr size_t kMostQueuedNodes = 4096;

  static bool is_capturing();
  void append(graph::Node node);
  /// Submits the stream up to node number `last`, as one window if none of it has begun. Lets go of `lock`
  /// whenever the device is far behind.
  void submit_through(Lock& lock, uint64_t last);
  void flush(Lock& lock) { submit_through(lock, dequeued_ + queued_.size()); }
  void begin_window(size_t count);
  void abandon_unsubmitted(const std::exception& cause);
  void require_room(const graph::Node& node) const;
  graph::StorageRef stage(std::span<const std::byte> source);
  /// Reads the start of `destination`, and gives how much.
  size_t read_piece(Lock& lock, Buffer& source, int64_t offset, std::span<std::byte> destination);

  device::Device device_;
  Budget budget_;
  /// What living storages hold or have been promised.
  std::atomic<int64_t> promised_ = 0;
  std::atomic<int64_t> staging_ = 0;
  std::atomic<int64_t> pinned_ = 0;

  std::mutex mutex_;
  std::unique_ptr<Planner> planner_;
  std::unique_ptr<Executor> executor_;
  std::unique_ptr<Residency> residency_;
  std::vector<graph::Node> queued_;
  int64_t queued_work_ = 0;
  /// The window that has left the queue, but is not yet all submitted.
  std::unique_ptr<Run> run_;
  /// How many nodes have left the queue, and how many of those have been submitted.
  uint64_t dequeued_ = 0;
  uint64_t submitted_ = 0;
};

}  // namespace pumice::runtime
