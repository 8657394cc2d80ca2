#pragma once

// Private to this folder: no header that other layers include may include it.

#define VK_NO_PROTOTYPES
#include <string_view>
#include <vulkan/vulkan_raii.hpp>

#include "base/check.h"
#include "vulkan/device/adapter.h"

namespace pumice::vulkan {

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

/// The `Link` in a chain of structures, or null.
template <class Link>
const Link* find_link(const void* chain) {
  const auto* link = static_cast<const vk::BaseInStructure*>(chain);
  while (link != nullptr && link->sType != Link::structureType) link = link->pNext;
  return reinterpret_cast<const Link*>(link);
}

/// A handle that is not destroyed if it is the application's.
template <class Owner>
class MaybeBorrowed : public Owner {
 public:
  MaybeBorrowed(Owner owner, bool is_borrowed) : Owner(std::move(owner)), is_borrowed_(is_borrowed) {}
  MaybeBorrowed(MaybeBorrowed&&) noexcept = default;
  ~MaybeBorrowed() {
    if (is_borrowed_) this->release();
  }

 private:
  bool is_borrowed_;
};

Adapter describe(const vk::raii::PhysicalDevice& physical, size_t index);

/// The physical devices, in the order of `Adapter::index`. Throws if Vulkan will not start.
const std::vector<vk::raii::PhysicalDevice>& physical_devices();

}  // namespace pumice::vulkan
