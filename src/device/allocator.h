#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "base/free_list.h"
#include "device/device.h"
#include "device/queue.h"

namespace pumice::device {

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
  bool host_cached() const;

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

enum class Purpose : uint8_t {
  /// For kernels. Reused at once, because the queue orders its users.
  Compute,
  /// Written by the host, so reused only when the device has finished with it.
  Upload,
  /// Read by the host.
  Readback,
  /// Like Upload, but every workgroup reads it, so it is on the card if the host can reach that.
  Arguments,
};

/// Carves allocations out of large blocks, and keeps the blocks when they empty. Thread-safe.
class Allocator {
 public:
  /// Enough for any load or store, and for whole-word access to a tensor's last byte.
  static constexpr int64_t kAlignment = 256;

  Allocator(const Device& device, const Queue& queue, Purpose purpose);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

  /// Throws OutOfMemory if the driver refuses.
  std::unique_ptr<Allocation> allocate(int64_t bytes);
  /// Returns empty blocks to the driver. No recorded or running work may still use freed memory.
  void release_unused();
  int64_t reserved_bytes() const;

 private:
  friend class Allocation;

  void free(FreeList::Stretch stretch, Ticket last_use);
  void reclaim();
  FreeList& free_list_for(int64_t size);
  std::unique_ptr<Block> create_block(int64_t size) const;

  const Device& device_;
  const Queue& queue_;
  Purpose purpose_;
  uint32_t memory_type_ = 0;
  bool maps_ = false;
  bool host_cached_ = false;
  bool counts_as_device_memory_;

  mutable std::mutex mutex_;
  std::map<int64_t, std::unique_ptr<Block>> blocks_;
  int64_t next_block_ = 0;
  /// Small allocations have blocks of their own, so that a long-lived one cannot pin a large block.
  FreeList small_;
  FreeList large_;
  std::multimap<Ticket, FreeList::Stretch> still_in_use_;
};

}  // namespace pumice::device
