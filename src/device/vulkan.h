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

bool has_extension(const std::vector<vk::ExtensionProperties>& extensions, std::string_view name);

/// The physical devices, in the order of `Adapter::index`. Throws if Vulkan will not start.
const std::vector<vk::raii::PhysicalDevice>& physical_devices();

}  // namespace pumice::device
