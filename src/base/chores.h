#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace pumice {

/// Slow work, such as a compile, that must succeed once. Thread-safe.
class Chore {
 public:
  explicit Chore(std::function<void()> work) : work_(std::move(work)) {}

  bool is_done() const { return is_done_; }
  /// Returns once it is done, by this thread or another. After a failure, the next call tries again.
  void run() const;

 private:
  mutable std::mutex mutex_;
  mutable std::function<void()> work_;
  mutable std::atomic<bool> is_done_ = false;
};

using Chores = std::vector<std::shared_ptr<const Chore>>;

/// Runs chores in their order on all cores, in threads of its own, so that whoever waits for them can be
/// interrupted.
class Crew {
 public:
  explicit Crew(Chores chores);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  /// Waits only for the chores that have begun.
  ~Crew() { next_ = tasks_.size(); }

  /// Waits for one of its chores, and rethrows that one's failure. After Interrupted, the crew works on.
  /// Thread-safe.
  void wait_interruptibly(const Chore& chore) const;
  /// Likewise for all.
  void wait_interruptibly() const;

 private:
  Chores chores_;
  std::vector<std::packaged_task<void()>> tasks_;
  std::unordered_map<const Chore*, std::shared_future<void>> outcomes_;
  std::atomic<size_t> next_ = 0;
  std::vector<std::future<void>> hands_;
};

}  // namespace pumice
