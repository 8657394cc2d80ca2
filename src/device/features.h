#pragma once

// Private to this folder: which of Vulkan's features a device's capabilities need.

#include "device/application.h"
#include "device/vulkan.h"

namespace pumice::device {

Extras enable_features(const vk::raii::PhysicalDevice& physical, const Capabilities& capabilities,
                       const CoreFeatures& features);

/// Takes away the capabilities that `info` does not enable. Throws InvalidArgument if a required one is off.
void keep_to_enabled_features(Capabilities& capabilities, const vk::DeviceCreateInfo& info);

/// Whether the chain of `info` has a `Features` whose `flag` is on.
template <class Features>
bool enables(const vk::DeviceCreateInfo& info, vk::Bool32 Features::* flag) {
  const Features* const features = find_link<Features>(info.pNext);
  return features != nullptr && features->*flag != 0;
}

}  // namespace pumice::device
