#include "base/interruption.h"

#include <atomic>

#include "base/error.h"

namespace pumice {
namespace {

std::atomic<bool (*)()> check = nullptr;

}  // namespace

void set_interruption_check(bool (*is_requested)()) { check = is_requested; }

void allow_interruption() {
  thread_local std::chrono::steady_clock::time_point next_check;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_check) return;
  next_check = now + kInterruptionPeriod;
  const auto is_requested = check.load();
  if (is_requested != nullptr && is_requested()) throw Interrupted("the wait for the device was interrupted");
}

}  // namespace pumice
