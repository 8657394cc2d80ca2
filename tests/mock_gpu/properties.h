#pragma once

#include "chain.h"

/// What the device and its driver say of themselves.
namespace mock_gpu {

void get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties* properties);
void get_properties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2* properties);

}  // namespace mock_gpu
