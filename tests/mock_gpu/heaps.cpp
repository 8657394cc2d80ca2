#include "heaps.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "failures.h"

namespace mock_gpu {
namespace {

constexpr std::array kHeapBytes{kMockOwnHeapBytes, kMockHostHeapBytes};
constexpr uint32_t kCachedType = 2;

struct Allocation {
  int heap;
  int64_t size;
  /// What the host sees of memory that is not coherent, and what the device does.
  std::vector<std::byte> stale;
  void* fresh = nullptr;
};

struct Heaps {
  bool is_cache_incoherent = false;
  int64_t occupied = 0;
  std::array<int64_t, 2> used{};
  std::array<int64_t, 2> peak{};
  std::map<VkDeviceMemory, Allocation> allocations;
  int64_t invalidated = 0;
  int64_t longest_ragged_copy = 0;
};

Heaps& heaps() { return lasting<Heaps>(); }

/// A type of the real device that can stand for any of the mock's.
uint32_t real_memory_type = 0;

}  // namespace

void choose_real_memory_type(VkPhysicalDevice physical) {
  VkPhysicalDeviceMemoryProperties memory;
  NEXT(vkGetPhysicalDeviceMemoryProperties)(physical, &memory);
  while ((memory.memoryTypes[real_memory_type].propertyFlags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) == 0)
    ++real_memory_type;
}

void get_memory(VkPhysicalDevice /*physical*/, VkPhysicalDeviceMemoryProperties* memory) {
  constexpr VkMemoryPropertyFlags kVisible =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  *memory = {3,
             {{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0},
              {kVisible, 1},
              {kVisible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 1}},
             2,
             {{kMockOwnHeapBytes, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {kMockHostHeapBytes, 0}}};
  if (heaps().is_cache_incoherent)
    memory->memoryTypes[kCachedType].propertyFlags ^= VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
}

void get_memory2(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties2* memory) {
  get_memory(physical, &memory->memoryProperties);
  auto* const budget = find_in<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(
      memory, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);
  if (budget == nullptr) return;
  const Lock lock(mutex());
  std::ranges::copy(kHeapBytes, budget->heapBudget);
  std::ranges::copy(heaps().used, budget->heapUsage);
}

void get_requirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* requirements) {
  NEXT(vkGetBufferMemoryRequirements)(device, buffer, requirements);
  requirements->memoryTypeBits = 0b111;
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                  VkDeviceMemory* memory) {
  const Lock lock(mutex());
  Heaps& mock = heaps();
  const int heap = info->memoryTypeIndex == 0 ? 0 : 1;
  const auto size = static_cast<int64_t>(info->allocationSize);
  if (mock.used[heap] + size + (heap == 0 ? mock.occupied : 0) > kHeapBytes[heap])
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkMemoryAllocateInfo real = *info;
  real.memoryTypeIndex = real_memory_type;
  const VkResult result = NEXT(vkAllocateMemory)(device, &real, callbacks, memory);
  if (result != VK_SUCCESS) return result;
  const bool is_incoherent = mock.is_cache_incoherent && info->memoryTypeIndex == kCachedType;
  mock.allocations[*memory] = {heap, size, std::vector<std::byte>(is_incoherent ? size : 0)};
  mock.peak[heap] = std::max(mock.peak[heap], mock.used[heap] += size);
  return result;
}

void release(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
  const Lock lock(mutex());
  const Allocation freed = std::move(heaps().allocations.extract(memory).mapped());
  heaps().used[freed.heap] -= freed.size;
  NEXT(vkFreeMemory)(device, memory, callbacks);
}

VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
             VkMemoryMapFlags flags, void** data) {
  const Lock lock(mutex());
  const VkResult result = NEXT(vkMapMemory)(device, memory, offset, size, flags, data);
  Allocation& allocation = heaps().allocations.at(memory);
  if (!allocation.stale.empty()) allocation.fresh = std::exchange(*data, allocation.stale.data());
  return result;
}

VkResult invalidate(VkDevice /*device*/, uint32_t count, const VkMappedMemoryRange* ranges) {
  constexpr VkDeviceSize kLargestAtom = 256;
  if (is_due(MockFailure::StaleCache)) return VK_ERROR_OUT_OF_HOST_MEMORY;
  const Lock lock(mutex());
  for (const VkMappedMemoryRange& range : std::span(ranges, count)) {
    Allocation& allocation = heaps().allocations.at(range.memory);
    const VkDeviceSize rest = allocation.stale.size() - range.offset;
    const VkDeviceSize size = range.size == VK_WHOLE_SIZE ? rest : range.size;
    if (range.offset % kLargestAtom != 0 || size > rest || (size % kLargestAtom != 0 && size != rest))
      return VK_ERROR_VALIDATION_FAILED_EXT;
    std::memcpy(&allocation.stale.at(range.offset), static_cast<std::byte*>(allocation.fresh) + range.offset,
                size);
    heaps().invalidated += static_cast<int64_t>(size);
  }
  return VK_SUCCESS;
}

void copy_buffer(VkCommandBuffer commands, VkBuffer source, VkBuffer destination, uint32_t count,
                 const VkBufferCopy* regions) {
  const Lock lock(mutex());
  for (const VkBufferCopy& region : std::span(regions, count)) {
    if ((region.srcOffset | region.dstOffset | region.size) % 4 == 0) continue;
    heaps().longest_ragged_copy = std::max(heaps().longest_ragged_copy, static_cast<int64_t>(region.size));
  }
  NEXT(vkCmdCopyBuffer)(commands, source, destination, count, regions);
}

extern "C" {

void mock_gpu_make_cache_incoherent(bool is_incoherent) { heaps().is_cache_incoherent = is_incoherent; }

void mock_gpu_occupy(int64_t bytes) { heaps().occupied = bytes; }

int64_t mock_gpu_take_peak(int heap) { return std::exchange(heaps().peak.at(heap), heaps().used.at(heap)); }

int64_t mock_gpu_take_invalidated() { return std::exchange(heaps().invalidated, 0); }

int64_t mock_gpu_take_longest_ragged_copy() { return std::exchange(heaps().longest_ragged_copy, 0); }
}

}  // namespace mock_gpu
