#pragma once

#include <deque>

#include "cpu/batch.h"
#include "cpu/workers.h"

namespace pumice::cpu {

/// Runs a queue's batches in order, on a thread of its own that leads the workers, so that the program can go
/// on queueing. A batch that would be over before that thread woke runs on the caller's instead. Thread-safe.
class Engine {
 public:
  /// `completed` is the ticket before that of its first batch.
  Engine(int threads, backend::Ticket completed) : workers_(threads), completed_(completed) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// Takes the commands of `batch`, and leaves it empty.
  void submit(Batch& batch);

  // These throw DeviceError once a kernel has failed.
  backend::Ticket completed() const;
  bool wait_for(backend::Ticket ticket, std::chrono::nanoseconds patience);

  /// Waits for all that was submitted.
  void settle() noexcept;

 private:
  void lead();
  /// Runs the next batch, if there is one with at most this much work and no other is running.
  bool run_next(int64_t most_work) noexcept;
  void run(Batch& batch) noexcept;

  Workers workers_;
  std::thread leader_;

  std::mutex mutex_;
  /// The first of these may be running.
  std::deque<Batch> pending_;
  std::vector<Batch> spare_;
  bool is_running_ = false;
  /// Whether the first of them is waiting for a thread.
  std::atomic<bool> has_work_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<backend::Ticket> completed_;
  std::atomic<size_t> unfinished_ = 0;
  Signal work_arrived_;
  Signal batch_finished_;

  std::atomic<bool> has_failed_ = false;
  std::string failure_;
};

}  // namespace pumice::cpu
