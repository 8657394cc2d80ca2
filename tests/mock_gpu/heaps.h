#pragma once

#include "chain.h"

/// The device's own heap and the host's, both carved from the real device's memory.
namespace mock_gpu {

void choose_real_memory_type(VkPhysicalDevice physical);
void get_memory(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties* memory);
void get_memory2(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties2* memory);
void get_requirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* requirements);
VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                  VkDeviceMemory* memory);
void release(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks);
VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
             VkMemoryMapFlags flags, void** data);
VkResult invalidate(VkDevice device, uint32_t count, const VkMappedMemoryRange* ranges);
void copy_buffer(VkCommandBuffer commands, VkBuffer source, VkBuffer destination, uint32_t count,
                 const VkBufferCopy* regions);

}  // namespace mock_gpu
