#include "device/allocator.h"

#include <optional>

#include "base/counters.h"
#include "base/dims.h"
#include "base/text.h"
#include "device/handles.h"

namespace pumice::device {
namespace {

constexpr int64_t kLargestSmall = 256 << 10;
// Drivers may allow only 4,096 allocations, which at these sizes is still 32 GiB and 256 GiB.
constexpr int64_t kSmallBlock = 8 << 20;
constexpr int64_t kLargeBlock = 64 << 20;
constexpr int64_t kBlockGranule = 2 << 20;

using enum vk::MemoryPropertyFlagBits;
using Flags = vk::MemoryPropertyFlags;

vk::raii::Buffer create_buffer(const vk::raii::Device& device, int64_t size) {
  using enum vk::BufferUsageFlagBits;
  const auto usage = eStorageBuffer | eShaderDeviceAddress | eTransferSrc | eTransferDst;
  return {device, vk::BufferCreateInfo({}, size, usage)};
}

/// The properties to look for, best first.
std::vector<Flags> wishes(Purpose purpose, bool unified) {
  const Flags visible = eHostVisible | eHostCoherent;
  if (purpose == Purpose::Readback) return {visible | eHostCached, visible};
  if (purpose == Purpose::Arguments) return {eDeviceLocal | visible, visible};
  if (!unified) return {purpose == Purpose::Upload ? visible : eDeviceLocal};
  return {eDeviceLocal | visible | eHostCached,
          purpose == Purpose::Upload ? eDeviceLocal | visible : eDeviceLocal};
}

}  // namespace

Allocation::Allocation(Allocator& owner, const Block& block, FreeList::Stretch stretch)
    : owner_(owner),
      block_(block),
      stretch_(stretch),
      address_(block.address + stretch.offset),
      mapped_(block.mapped != nullptr ? block.mapped + stretch.offset : nullptr) {}

Allocation::~Allocation() { owner_.free(stretch_, last_use); }

bool Allocation::host_cached() const { return owner_.host_cached_; }

Allocator::Allocator(const Device& device, const Queue& queue, Purpose purpose)
    : device_(device),
      queue_(queue),
      purpose_(purpose),
      counts_as_device_memory_(purpose == Purpose::Compute ||
                               (purpose == Purpose::Upload && device.capabilities().unified_memory)) {
  const Handles& handles = device.handles();
  // Buffers of one usage all accept the same memory types.
  const uint32_t allowed = guarded(device.name(), "opening", [&] {
    return create_buffer(handles.device, kAlignment).getMemoryRequirements().memoryTypeBits;
  });
  const vk::PhysicalDeviceMemoryProperties memory = handles.physical.getMemoryProperties();
  for (const Flags wish : wishes(purpose, device.capabilities().unified_memory)) {
    // Vulkan lists a type before those with more properties, so the first match is the plainest.
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      const Flags properties = memory.memoryTypes[type].propertyFlags;
      if ((allowed >> type & 1U) == 0 || (properties & wish) != wish) continue;
      memory_type_ = type;
      maps_ = static_cast<bool>(wish & eHostVisible);
      host_cached_ = static_cast<bool>(wish & eHostCached);
      return;
    }
  }
  fail<DeviceError>("{} has no suitable type of memory", device.name());
}

Allocator::~Allocator() = default;

FreeList& Allocator::free_list_for(int64_t size) { return size <= kLargestSmall ? small_ : large_; }

std::unique_ptr<Block> Allocator::create_block(int64_t size) const {
  return guarded(device_.name(), "allocating " + format_bytes(size), [&] {
    const vk::raii::Device& device = device_.handles().device;
    auto block = std::make_unique<Block>();
    block->size = size;
    block->buffer = create_buffer(device, size);
    const vk::MemoryAllocateFlagsInfo flags(vk::MemoryAllocateFlagBits::eDeviceAddress);
    block->memory = device.allocateMemory({block->buffer.getMemoryRequirements().size, memory_type_, &flags});
    block->buffer.bindMemory(*block->memory, 0);
    block->address = static_cast<int64_t>(device.getBufferAddress({*block->buffer}));
    if (maps_) block->mapped = static_cast<std::byte*>(block->memory.mapMemory(0, VK_WHOLE_SIZE));
    return block;
  });
}

std::unique_ptr<Allocation> Allocator::allocate(int64_t bytes) {
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), kAlignment);
  const std::scoped_lock lock(mutex_);
  reclaim();
  FreeList& free_list = free_list_for(size);
  std::optional<FreeList::Stretch> stretch = free_list.take(size);
  if (!stretch) {
    // Anything over half a block gets its own, so that little is wasted.
    const int64_t usual = size <= kLargestSmall ? kSmallBlock : kLargeBlock;
    const int64_t padded =
        std::min(round_up(size, kBlockGranule), device_.capabilities().max_allocation_bytes);
    const int64_t block_size = size > usual / 2 ? std::max(size, padded) : usual;
    blocks_.emplace(next_block_, create_block(block_size));
    stretch = {next_block_++, 0, size};
    if (block_size > size) free_list.give({stretch->block, size, block_size - size});
  }
  if (counts_as_device_memory_) counters().add_device_bytes(size);
  return std::unique_ptr<Allocation>(new Allocation(*this, *blocks_.at(stretch->block), *stretch));
}

void Allocator::free(FreeList::Stretch stretch, Ticket last_use) {
  if (counts_as_device_memory_) counters().add_device_bytes(-stretch.size);
  const std::scoped_lock lock(mutex_);
  if (purpose_ == Purpose::Compute) {
    free_list_for(stretch.size).give(stretch);
  } else {
    still_in_use_.emplace(last_use, stretch);
  }
}

void Allocator::reclaim() {
  if (still_in_use_.empty()) return;
  const auto finished = still_in_use_.upper_bound(queue_.completed());
  for (auto entry = still_in_use_.begin(); entry != finished; entry = still_in_use_.erase(entry)) {
    free_list_for(entry->second.size).give(entry->second);
  }
}

void Allocator::release_unused() {
  const std::scoped_lock lock(mutex_);
  reclaim();
  std::erase_if(blocks_, [&](const auto& entry) {
    const auto& [number, block] = entry;
    return small_.remove_if_whole(number, block->size) || large_.remove_if_whole(number, block->size);
  });
}

int64_t Allocator::reserved_bytes() const {
  const std::scoped_lock lock(mutex_);
  int64_t total = 0;
  for (const auto& [number, block] : blocks_) total += block->size;
  return total;
}

}  // namespace pumice::device
