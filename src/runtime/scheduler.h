#pragma once

#include <mutex>

#include "runtime/backlog.h"
#include "runtime/planner.h"
#include "runtime/replay.h"

namespace pumice::runtime {

using Lock = std::unique_lock<std::mutex>;

/// Takes windows from the backlog, finds their plans and replays them. Needs one caller at a time, who holds
/// the lock that is passed in. That is let go whenever the device is far behind, and while it waits for
/// a kernel to compile. The device meanwhile runs the steps before that one.
class Scheduler {
 public:
  Scheduler(const backend::Capabilities& device, const Budget& budget, Planner& planner, Executor& executor)
      : planner_(planner), executor_(executor), residency_(executor, budget), backlog_(device) {}

  Backlog& backlog() { return backlog_; }

  /// Submits the stream up to node number `last`, as one window if none of it has begun. After Interrupted,
  /// the next call goes on from there. After any other error, all that was not submitted is dropped, and the
  /// storages that it would have written hold the failure.
  ///
  /// If that node has yet to be submitted, `sequel` may be called to record more in the same batch.
  void submit_through(Lock& lock, uint64_t last, const std::function<void()>& sequel = nullptr);
  void flush(Lock& lock) { submit_through(lock, backlog_.last_added()); }
  /// Waits for the compiles that have begun. The others are left to the next submit, unless a thread waits
  /// for them.
  void stop_compiling(Lock& lock);

 private:
  void wait_for(const Chore& chore, Lock& lock);
  void forget_window();
  void abandon_unsubmitted(const std::exception& cause);

  Planner& planner_;
  Executor& executor_;
  Residency residency_;
  Backlog backlog_;
  /// The window that has left the backlog, but is not yet all submitted.
  std::optional<graph::Window> window_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<const Crew> crew_;
  std::optional<Replay> replay_;
  uint64_t last_submitted_ = 0;
};

}  // namespace pumice::runtime
