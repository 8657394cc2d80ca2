#pragma once

// Private to this folder: finding and enabling cooperative matrices. Headers older than the extensions
// give a build without them.

#include <memory>

#include "device/vendors.h"
#include "device/vulkan.h"

namespace pumice::device {

void describe_matrix_units(const vk::raii::PhysicalDevice& physical, const Extensions& extensions,
                           const Vendor& vendor, Capabilities& capabilities);

/// Adds the extensions for the matrix shapes in `capabilities`, and links their features after `features`.
/// The result owns those links.
std::shared_ptr<void> enable_matrix_units(const Capabilities& capabilities,
                                          std::vector<const char*>& extensions,
                                          vk::PhysicalDeviceVulkan12Features& features);

}  // namespace pumice::device
