#pragma once

// Private to this folder: finding and enabling cooperative matrices. Headers older than the extensions
// give a build without them.

#include "device/features.h"
#include "device/vendors.h"

namespace pumice::device {

void describe_matrix_units(const vk::raii::PhysicalDevice& physical, const Extensions& extensions,
                           const Vendor& vendor, Capabilities& capabilities);

/// Turns on what the matrix shapes in `capabilities` need.
Extras enable_matrix_units(const Capabilities& capabilities, VkPhysicalDeviceVulkan12Features& features);

void keep_to_enabled_matrix_units(Capabilities& capabilities, const vk::DeviceCreateInfo& info);

}  // namespace pumice::device
