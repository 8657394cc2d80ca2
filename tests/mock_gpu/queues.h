#pragma once

#include "chain.h"

/// The copy engine is family 1, and is really the same queue as family 0. Either can be made late.
namespace mock_gpu {

void get_families(VkPhysicalDevice physical, uint32_t* count, VkQueueFamilyProperties* families);
void get_queue(VkDevice device, uint32_t family, uint32_t index, VkQueue* queue);
VkResult create_pool(VkDevice device, const VkCommandPoolCreateInfo* info,
                     const VkAllocationCallbacks* callbacks, VkCommandPool* pool);
VkResult create_buffer(VkDevice device, const VkBufferCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkBuffer* buffer);
VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* info, VkFence fence);
VkResult wait(VkDevice device, const VkSemaphoreWaitInfo* info, uint64_t timeout);
VkResult wait_until_idle(VkQueue queue);

}  // namespace mock_gpu
