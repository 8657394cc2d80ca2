#include "base/interruption.h"

#include <atomic>

#include "base/error.h"

namespace pumice {
namespace {

std::atomic<bool (*)()> check = nullptr;
thread_local int uninterrupted_scopes = 0;

}  // namespace

void set_interruption_check(bool (*is_requested)()) { check = is_requested; }

void allow_interruption() {
  thread_local std::chrono::steady_clock::time_point next_check;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_check || uninterrupted_scopes > 0) return;
  next_check = now + kInterruptionPeriod;
  const auto is_requested = check.load();
  if (is_requested != nullptr && is_requested()) throw Interrupted("the wait for the device was interrupted");
}

Uninterrupted::Uninterrupted() { ++uninterrupted_scopes; }
Uninterrupted::~Uninterrupted() { --uninterrupted_scopes; }

}  // namespace pumice
