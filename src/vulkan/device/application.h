#pragma once

// An application's own Vulkan objects. Vulkan's types are only declared, so other layers can pass them on.

#include <memory>
#include <vector>

#include "vulkan/device/adapter.h"

// NOLINTBEGIN(readability-identifier-naming)
struct VkInstance_T;
struct VkPhysicalDevice_T;
struct VkDevice_T;
struct VkQueue_T;
struct VkDeviceCreateInfo;
struct VkPhysicalDeviceFeatures;
struct VkPhysicalDeviceVulkan11Features;
struct VkPhysicalDeviceVulkan12Features;
// NOLINTEND(readability-identifier-naming)

namespace pumice::vulkan {

struct CoreFeatures {
  VkPhysicalDeviceFeatures& v10;
  VkPhysicalDeviceVulkan11Features& v11;
  VkPhysicalDeviceVulkan12Features& v12;
};

struct Extras {
  std::vector<const char*> extensions;
  /// The head of a chain of their features, if they have any.
  std::shared_ptr<void> features;
};

/// Turns on what Pumice would use of `physical`, and leaves the rest. Throws Unsupported if it cannot be
/// used.
Extras ask_for_features(VkInstance_T* instance, VkPhysicalDevice_T* physical, const CoreFeatures& features);

struct ApplicationDevice {
  VkInstance_T* instance;
  VkPhysicalDevice_T* physical;
  VkDevice_T* device;
  VkQueue_T* queue;
  uint32_t queue_family;
};

/// An adapter that opens as the application's device, with only the features that it was created with.
/// Throws InvalidArgument, naming them, if required ones are off.
Adapter adopt(const ApplicationDevice& application, const VkDeviceCreateInfo& created_with);

}  // namespace pumice::vulkan
