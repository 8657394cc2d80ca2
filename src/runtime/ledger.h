#pragma once

#include <atomic>

#include "runtime/budget.h"
#include "runtime/buffer.h"

namespace pumice::runtime {

/// Makes a stream's buffers, and counts what the living ones hold or have been promised. It must outlive
/// them. Thread-safe.
class Ledger {
 public:
  Ledger(const backend::Capabilities& device, const Budget& budget) : device_(device), budget_(budget) {}

  const Budget& budget() const { return budget_; }

  bool can_promise(int64_t bytes) const { return promised_ + bytes <= budget_.total; }
  /// Throws OutOfMemory unless `can_promise`.
  void require_promisable(int64_t bytes) const;
  /// Whether some node could need more than the device can hold at once.
  bool is_tight() const { return budget_.evicts && promised_ + device_.most_scratch_bytes > budget_.device; }
  int64_t staging_bytes() const { return staging_; }

  // None of these has memory yet, and only the first counts against the budget.
  std::shared_ptr<Buffer> promise(int64_t bytes) { return std::make_shared<Buffer>(bytes, promised_); }
  std::shared_ptr<Buffer> stage(int64_t bytes) { return std::make_shared<Buffer>(bytes, staging_); }
  std::shared_ptr<Buffer> pin(int64_t bytes) { return std::make_shared<Buffer>(bytes, pinned_); }

  /// Like `promise`, for room that may never be used, of which `needed` is sure to be. Null if it is too
  /// large, or if too much such room has been promised already.
  graph::StorageRef reserve(int64_t bytes, int64_t needed);

 private:
  const backend::Capabilities& device_;
  Budget budget_;
  std::atomic<int64_t> promised_ = 0;
  std::atomic<int64_t> staging_ = 0;
  std::atomic<int64_t> pinned_ = 0;
  /// What living reserves hold beyond a quarter more than they needed.
  std::atomic<int64_t> lavished_ = 0;
};

}  // namespace pumice::runtime
