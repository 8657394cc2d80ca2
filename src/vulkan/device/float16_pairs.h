#pragma once

// Private to this folder: finding and enabling the dot product of `Traits::float16_pairs`.

#include "vulkan/device/features.h"

namespace pumice::vulkan {

bool has_float16_pairs(const vk::raii::PhysicalDevice& physical, const Extensions& extensions);
void enable_float16_pairs(VkPhysicalDeviceVulkan12Features& features, Extras& extras);
bool enables_float16_pairs(const vk::DeviceCreateInfo& info);

}  // namespace pumice::vulkan
