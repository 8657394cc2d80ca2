#pragma once

// Private to this folder.

#include "vulkan/device/vendors.h"
#include "vulkan/device/vulkan.h"

namespace pumice::vulkan {

/// A unit is what a workgroup runs on, and has 64 or 128 lanes: AMD's compute unit, NVIDIA's multiprocessor,
/// Intel's Xe-core or subslice, and Arm's shader core. It is the driver's count wherever that gives one.
int64_t count_compute_units(const vk::raii::PhysicalDevice& physical, const Extensions& extensions,
                            const Vendor& vendor);

}  // namespace pumice::vulkan
