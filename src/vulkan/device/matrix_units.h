#pragma once

// Private to this folder: finding and enabling cooperative matrices. Headers older than the extensions
// give a build without them.

#include "vulkan/device/features.h"
#include "vulkan/device/vendors.h"

namespace pumice::vulkan {

void describe_matrix_units(const vk::raii::PhysicalDevice& physical, const Extensions& extensions,
                           const Vendor& vendor, Traits& traits);

/// Turns on what the matrix shapes in `traits` need.
void enable_matrix_units(const Traits& traits, VkPhysicalDeviceVulkan12Features& features, Extras& extras);

void keep_to_enabled_matrix_units(Traits& traits, const vk::DeviceCreateInfo& info);

}  // namespace pumice::vulkan
