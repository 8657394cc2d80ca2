#pragma once

#include <atomic>
#include <exception>
#include <memory>

#include "device/allocator.h"
#include "graph/view.h"

namespace pumice::runtime {

/// A storage on a device. Only its stream touches the fields, under the stream's lock.
struct Buffer final : graph::Storage {
  /// Counts its size in `promised` for as long as it lives.
  Buffer(int64_t size, std::atomic<int64_t>& promised) : Storage(size), promised_(promised) {
    promised_ += size;
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() override { promised_ -= bytes; }

  static Buffer& of(const graph::StorageRef& storage) { return static_cast<Buffer&>(*storage); }

  /// Null until work that uses it is recorded.
  std::unique_ptr<device::Allocation> memory;
  /// The last node that writes it, counted from 1 along the stream.
  uint64_t last_writer = 0;
  bool ever_queued = false;
  device::Ticket last_write = 0;
  /// Why work that should have written it did not run.
  std::exception_ptr poison;

 private:
  std::atomic<int64_t>& promised_;
};

}  // namespace pumice::runtime
