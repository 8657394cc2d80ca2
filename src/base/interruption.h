#pragma once

#include <chrono>

namespace pumice {

inline constexpr std::chrono::milliseconds kInterruptionPeriod(50);

/// Lets the embedding program end a long wait, as for Ctrl-C. `is_requested` is called on the waiting thread
/// at most once a period, with none of Pumice's locks held.
void set_interruption_check(bool (*is_requested)());

/// Throws Interrupted if a check is due and says so.
void allow_interruption();

/// While one lives, this thread's waits make no check. For callers that hold a lock of their own.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();
};

}  // namespace pumice
