#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "cpu/scratch.h"
#include "cpu/signal.h"

namespace pumice::cpu {

class Workers;

/// One thread's part in a job.
class Share {
 public:
  /// A task that no other thread has taken. Neighbouring tasks come in order, for as long as its own last.
  std::optional<int64_t> next();
  Scratch& scratch() { return scratch_; }

 private:
  friend class Workers;

  std::optional<int64_t> take(bool from_front);

  /// Its own tasks, as the first in the low half and the end in the high. Others take from the end.
  alignas(128) std::atomic<uint64_t> tasks_ = 0;
  Share* team_ = nullptr;
  int64_t team_size_ = 0;
  Scratch scratch_;
};

/// The threads that help to run a kernel. A job never waits for one that has not started on it, so a busy or
/// sleeping one costs only its help. Needs one caller at a time.
class Workers {
 public:
  /// `count` includes the caller. The others start when they are first wanted.
  explicit Workers(int count);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  /// Calls `body(Share&)`, which must take tasks until there are none, on as many threads as `cycles` of work
  /// repay. Rethrows a failure.
  template <class Body>
  void share(int64_t tasks, int64_t cycles, const Body& body) {
    run(tasks, cycles,
        {&body, [](const void* state, Share& share) { (*static_cast<const Body*>(state))(share); }});
  }

 private:
  struct Job {
    const void* state;
    void (*call)(const void* state, Share& share);
  };

  void run(int64_t tasks, int64_t cycles, Job job);
  void take_part(Share& share) noexcept;
  void help(size_t index);

  std::vector<Share> shares_;
  std::vector<std::thread> helpers_;

  Job job_{};
  uint64_t jobs_ = 0;
  /// The open job's number in the high half and the size of its team in the low, or zero between jobs.
  alignas(128) std::atomic<uint64_t> open_job_ = 0;
  std::atomic<bool> is_stopping_ = false;
  alignas(128) std::atomic<int> helpers_inside_ = 0;
  Signal opened_;
  Signal left_;

  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

}  // namespace pumice::cpu
