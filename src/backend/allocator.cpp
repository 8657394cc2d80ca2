#include "backend/allocator.h"

#include <cstring>

#include "base/counters.h"
#include "base/dims.h"
#include "base/error.h"

namespace pumice::backend {
namespace {

constexpr int64_t kLargestSmall = 256 << 10;
// Drivers may allow only 4,096 allocations, which at these sizes is still 32 GiB and 128 GiB.
constexpr int64_t kSmallBlock = 8 << 20;
constexpr int64_t kLargeBlock = 64 << 20;
/// Anything larger gets a block of its own, so that little is wasted.
constexpr int64_t kLargestSharing = kLargeBlock / 2;
constexpr int64_t kBlockGranule = 2 << 20;
/// What is left of a limit is taken in one piece from here on. Every driver allows a block this large.
constexpr int64_t kLastBlock = 1 << 30;
constexpr int64_t kAlwaysCached = 256 << 20;

int64_t block_for(int64_t size) {
  if (size > kLargestSharing) return round_up(size, kBlockGranule);
  // Sizes repeat, so a whole number of them wastes least.
  return size <= kLargestSmall ? kSmallBlock : round_up(kLargeBlock, size);
}

}  // namespace

Allocation::Allocation(Allocator& owner, const Block& block, FreeList::Stretch stretch)
    : owner_(owner),
      block_(block),
      stretch_(stretch),
      address_(block.address + stretch.offset),
      mapped_(block.mapped != nullptr ? block.mapped + stretch.offset : nullptr) {}

Allocation::~Allocation() { owner_.free(*this); }

void Allocation::read(int64_t offset, std::span<std::byte> destination) const {
  block_.refresh(stretch_.offset + offset, std::ssize(destination));
  std::memcpy(destination.data(), mapped_ + offset, destination.size());
}

int64_t Allocator::footprint(int64_t bytes) {
  return round_up(std::max<int64_t>(bytes, 1), bytes > kLargestSharing ? kBlockGranule : kAlignment);
}

Allocator::Allocator(const Device& device, const Queue& queue, Policy policy)
    : device_(device), queue_(queue), policy_(policy) {}

Allocator::~Allocator() = default;

std::unique_ptr<Allocation> Allocator::allocate(int64_t bytes) {
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), kAlignment);
  const std::scoped_lock lock(mutex_);
  reclaim();
  const std::optional<FreeList::Stretch> stretch = take(size);
  if (!stretch) return nullptr;
  in_use_ += size;
  most_in_use_ = std::max(most_in_use_, in_use_);
  if (policy_.counts_as_device_memory) counters().add_device_bytes(size);
  return std::unique_ptr<Allocation>(new Allocation(*this, *blocks_.at(stretch->block).block, *stretch));
}

std::optional<FreeList::Stretch> Allocator::take(int64_t size) {
  const bool is_small = size <= kLargestSmall;
  FreeList& own = is_small ? small_ : large_;
  FreeList& other = is_small ? large_ : small_;
  while (true) {
    if (const auto stretch = own.take(size)) return stretch;
    const int64_t left = room();
    if (left > std::max(kLastBlock, size)) {
      const int64_t padded = std::min({block_for(size), left, device_.capabilities().max_allocation_bytes});
      if (hoards(padded)) return std::nullopt;
      add_block(std::max(size, padded), own);
      continue;
    }
    if (const auto stretch = other.take(size)) return stretch;
    if (left < size) return std::nullopt;
    add_block(left, large_);
  }
}

int64_t Allocator::room() const {
  const int64_t most = Clock::now() < ask_again_ ? likely_granted_ : policy_.limit;
  return round_down(std::max<int64_t>(most - reserved_, 0), kAlignment);
}

/// Tensors that keep growing fit in none of the blocks that they leave, and a driver may never refuse more.
bool Allocator::hoards(int64_t more) const {
  const int64_t reasonable = std::min(2 * most_in_use_ + kAlwaysCached, policy_.most_cached - more);
  return policy_.limit == INT64_MAX && reserved_ > std::max(reasonable, reserved_after_release_);
}

void Allocator::add_block(int64_t size, FreeList& free_list) {
  try {
    blocks_.emplace(next_block_, Owned{device_.make_block(policy_.purpose, size), &free_list});
    free_list.give({next_block_++, 0, size});
    reserved_ += size;
  } catch (const OutOfMemory&) {
    likely_granted_ = reserved_ + size / 2;
    ask_again_ = Clock::now() + std::chrono::seconds(1);
  }
}

void Allocator::free(const Allocation& allocation) {
  const FreeList::Stretch& stretch = allocation.stretch_;
  if (policy_.counts_as_device_memory) counters().add_device_bytes(-stretch.size);
  const std::scoped_lock lock(mutex_);
  in_use_ -= stretch.size;
  if (policy_.purpose <= Purpose::Spill) {
    blocks_.at(stretch.block).free_list->give(stretch);
  } else {
    still_in_use_.emplace(allocation.last_use, stretch);
    bytes_still_in_use_ += stretch.size;
  }
}

void Allocator::reclaim() {
  if (still_in_use_.empty()) return;
  const auto finished = still_in_use_.upper_bound(queue_.completed());
  for (auto entry = still_in_use_.begin(); entry != finished; entry = still_in_use_.erase(entry)) {
    blocks_.at(entry->second.block).free_list->give(entry->second);
    bytes_still_in_use_ -= entry->second.size;
  }
}

std::optional<Ticket> Allocator::ticket_that_leaves(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes_still_in_use_ > bytes) reclaim();
  std::optional<Ticket> ticket;
  int64_t left = bytes_still_in_use_;
  for (auto entry = still_in_use_.begin(); left > bytes; ++entry) {
    ticket = entry->first;
    left -= entry->second.size;
  }
  return ticket;
}

void Allocator::release_unused() {
  const std::scoped_lock lock(mutex_);
  reclaim();
  std::erase_if(blocks_, [&](const auto& entry) {
    const auto& [block, free_list] = entry.second;
    const bool is_empty = free_list->remove_if_whole(entry.first, block->size);
    if (is_empty) reserved_ -= block->size;
    return is_empty;
  });
  reserved_after_release_ = reserved_;
  ask_again_ = {};
}

int64_t Allocator::reserved_bytes() const {
  const std::scoped_lock lock(mutex_);
  return reserved_;
}

std::map<int64_t, int64_t> Allocator::blocks() const {
  const std::scoped_lock lock(mutex_);
  std::map<int64_t, int64_t> sizes;
  for (const auto& [number, owned] : blocks_) sizes.emplace(owned.block->address, owned.block->size);
  return sizes;
}

}  // namespace pumice::backend
