#pragma once

#include <atomic>
#include <exception>
#include <memory>

#include "backend/allocator.h"
#include "graph/view.h"

namespace pumice::runtime {

struct Lodging;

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

  /// Drops all that was derived from the old contents.
  void note_write() {
    spilled.reset();
    memo.reset();
  }
  std::unique_ptr<backend::Allocation> give_up_memory() {
    memo.reset();
    return std::move(memory);
  }

  /// Null until work that uses it is recorded, and while it is evicted.
  std::unique_ptr<backend::Allocation> memory;
  /// A copy on the host, from an eviction until the next write.
  std::shared_ptr<backend::Allocation> spilled;
  /// See backend::Bindings::memo.
  std::shared_ptr<backend::Memo> memo;
  /// The last step that used it and, if that is known, the next. See Residency.
  uint64_t last_step = 0;
  uint64_t next_step = 0;
  bool is_listed = false;
  /// The last node that writes it, counted from 1 along the stream.
  uint64_t last_writer = 0;
  bool ever_queued = false;
  backend::Ticket last_write = 0;
  /// Why work that should have written it did not run.
  std::exception_ptr failure;
  /// Null, or where its elements are instead. See Growth.
  std::shared_ptr<Lodging> lodging;
  /// Whether it was made by adding a little to the end of a tensor.
  bool is_extension = false;

 private:
  std::atomic<int64_t>& promised_;
};

}  // namespace pumice::runtime
