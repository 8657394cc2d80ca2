#pragma once

// Private to this folder: no header that other layers include may include it.

#define VK_NO_PROTOTYPES
#include <string_view>
#include <vulkan/vulkan_raii.hpp>

#include "base/check.h"

namespace pumice::device {

/// Runs `call`, turning Vulkan's exceptions into Pumice's. `doing` completes "while ...".
template <class Call>
auto guarded(std::string_view device, std::string_view doing, Call call) {
  try {
    return call();
  } catch (const vk::SystemError& error) {
    const auto result = static_cast<vk::Result>(error.code().value());
    if (result == vk::Result::eErrorOutOfDeviceMemory || result == vk::Result::eErrorOutOfHostMemory) {
      fail<OutOfMemory>("{} ran out of memory while {}", device, doing);
    }
    fail<DeviceError>("{} failed while {}: {}", device, doing, error.what());
  }
}

using Extensions = std::vector<vk::ExtensionProperties>;

bool has_extension(const Extensions& extensions, std::string_view name);

template <class Properties>
Properties properties_of(const vk::raii::PhysicalDevice& physical) {
  return physical.getProperties2<vk::PhysicalDeviceProperties2, Properties>().template get<Properties>();
}

template <class Features>
Features features_of(const vk::raii::PhysicalDevice& physical) {
  return physical.getFeatures2<vk::PhysicalDeviceFeatures2, Features>().template get<Features>();
}

/// The physical devices, in the order of `Adapter::index`. Throws if Vulkan will not start.
const std::vector<vk::raii::PhysicalDevice>& physical_devices();

}  // namespace pumice::device
