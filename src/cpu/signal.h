#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace pumice::cpu {

/// Lets threads wait for atomics to change. They spin for a moment, because the next kernel is usually that
/// close, and then sleep.
class Signal {
 public:
  template <class Ready>
  void wait_until(Ready ready) {
    if (spin_until(ready)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    condition_.wait(lock, ready);
    --sleepers_;
  }
  template <class Ready>
  bool wait_until(Ready ready, std::chrono::nanoseconds patience) {
    if (spin_until(ready)) return true;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    const bool is_ready = condition_.wait_for(lock, patience, ready);
    --sleepers_;
    return is_ready;
  }
  /// Call it after changing the atomics that a waiter tests.
  void notify() {
    if (sleepers_ == 0) return;
    {
      const std::scoped_lock lock(mutex_);
    }
    condition_.notify_all();
  }

 private:
  template <class Ready>
  static bool spin_until(Ready ready) {
    if (ready()) return true;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (!ready()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      // The thread that queues the work may need this core.
      std::this_thread::yield();
    }
    return true;
  }

  std::mutex mutex_;
  std::condition_variable condition_;
  std::atomic<int> sleepers_ = 0;
};

}  // namespace pumice::cpu
