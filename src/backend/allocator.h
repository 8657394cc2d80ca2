#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "backend/device.h"
#include "base/free_list.h"

namespace pumice::backend {

class Allocator;

/// A stretch of memory, given back on destruction, from any thread.
class Allocation {
 public:
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  Location location(int64_t offset = 0) const { return {&block_, stretch_.offset + offset}; }
  int64_t address() const { return address_; }
  int64_t size() const { return stretch_.size; }
  /// Null if the host cannot see this memory.
  std::byte* mapped() const { return mapped_; }
  /// Whether the host can read `mapped()` at full speed.
  bool host_cached() const { return block_.host_cached; }

  /// Copies out what the device has finished writing.
  void read(int64_t offset, std::span<std::byte> destination) const;

  /// The last submit that touches this memory.
  Ticket last_use = 0;

 private:
  friend class Allocator;
  Allocation(Allocator& owner, const Block& block, FreeList::Stretch stretch);

  Allocator& owner_;
  const Block& block_;
  FreeList::Stretch stretch_;
  int64_t address_;
  std::byte* mapped_;
};

/// Carves allocations out of large blocks, and keeps the blocks when they empty. Thread-safe.
class Allocator {
 public:
  /// Enough for any load or store, and for whole-word access to a tensor's last byte.
  static constexpr int64_t kAlignment = 256;

  struct Policy {
    Purpose purpose;
    /// The most that its blocks may hold in all.
    int64_t limit = INT64_MAX;
    bool counts_as_device_memory = false;
    /// With no limit, idle blocks are not worth keeping past this.
    int64_t most_cached = INT64_MAX;
  };

  /// What `bytes` may take of the limit. Allocations whose footprints are within it all succeed, if they are
  /// made largest first from an allocator that has no blocks.
  static int64_t footprint(int64_t bytes);

  Allocator(const Device& device, const Queue& queue, Policy policy);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

  /// Null if no block has room, and the limit or the driver forbids another. With no limit, it is also null
  /// if `release_unused` should come first.
  std::unique_ptr<Allocation> allocate(int64_t bytes);
  /// Returns empty blocks to the driver. No recorded or running work may still use freed memory.
  void release_unused();
  /// The submit after which the device will still be using no more than `bytes` of what has been freed.
  /// Nothing if that is so already.
  std::optional<Ticket> ticket_that_leaves(int64_t bytes);
  int64_t reserved_bytes() const;
  /// The first address and the size of each block.
  std::map<int64_t, int64_t> blocks() const;

 private:
  friend class Allocation;
  using Clock = std::chrono::steady_clock;

  struct Owned {
    std::unique_ptr<Block> block;
    FreeList* free_list;
  };

  std::optional<FreeList::Stretch> take(int64_t size);
  int64_t room() const;
  bool hoards(int64_t more) const;
  void add_block(int64_t size, FreeList& free_list);
  void free(const Allocation& allocation);
  void reclaim();

  const Device& device_;
  const Queue& queue_;
  Policy policy_;

  mutable std::mutex mutex_;
  std::map<int64_t, Owned> blocks_;
  int64_t next_block_ = 0;
  int64_t reserved_ = 0;
  int64_t reserved_after_release_ = 0;
  int64_t in_use_ = 0;
  int64_t most_in_use_ = 0;
  /// After a refusal, the driver is not asked for more than this for a while.
  int64_t likely_granted_ = 0;
  Clock::time_point ask_again_;
  /// Small allocations have blocks of their own, so that a long-lived one cannot pin a large block.
  FreeList small_;
  FreeList large_;
  std::multimap<Ticket, FreeList::Stretch> still_in_use_;
  int64_t bytes_still_in_use_ = 0;
};

}  // namespace pumice::backend
