#pragma once

#include "runtime/ledger.h"
#include "runtime/scheduler.h"

namespace pumice::runtime {

/// A stream's copies between the host and the device. It shares the Scheduler's lock, and lets go of it to
/// wait.
class HostCopier {
 public:
  HostCopier(Ledger& ledger, Executor& executor, Scheduler& scheduler)
      : ledger_(ledger), executor_(executor), scheduler_(scheduler) {}

  void upload(Lock& lock, std::span<const std::byte> source, const graph::StorageRef& destination,
              int64_t offset);
  void download(Lock& lock, const graph::StorageRef& source, int64_t offset,
                std::span<std::byte> destination);

 private:
  void keep_pace(Lock& lock);
  /// Puts `source` at the offset `skew` of a new storage.
  graph::StorageRef stage(std::span<const std::byte> source, int64_t skew);

  /// A piece of a storage, on its way to memory that the host can read.
  struct Readback {
    std::unique_ptr<backend::Allocation> staged;
    int64_t skew;
    size_t bytes;
  };
  bool needs_readback(const Buffer& source) const;
  /// Takes no more than `bytes`.
  Readback start_readback(Buffer& source, int64_t offset, size_t bytes);
  // These read the start of `destination`, and give how much.
  size_t finish_readback(Lock& lock, const Readback& readback, std::span<std::byte> destination);
  size_t read_piece(Lock& lock, Buffer& source, int64_t offset, std::span<std::byte> destination);

  Ledger& ledger_;
  Executor& executor_;
  Scheduler& scheduler_;
};

}  // namespace pumice::runtime
