#pragma once

// Private to this folder: which of Vulkan's features a device's traits need.

#include "vulkan/device/application.h"
#include "vulkan/device/vulkan.h"

namespace pumice::vulkan {

Extras enable_features(const vk::raii::PhysicalDevice& physical, const Traits& traits,
                       const CoreFeatures& features);

/// Takes away the traits that `info` does not enable. Throws InvalidArgument if a required one is off.
void keep_to_enabled_features(Traits& traits, const vk::DeviceCreateInfo& info);

/// Turns on the extension `name`, with its `features`.
template <class Features>
void add_extension(Extras& extras, const char* name, Features features) {
  features.pNext = extras.features.get();
  const auto link = std::make_shared<std::pair<Features, std::shared_ptr<void>>>(features, extras.features);
  extras.features = {link, &link->first};
  extras.extensions.push_back(name);
}

/// Whether the chain of `info` has a `Features` whose `flag` is on.
template <class Features>
bool enables(const vk::DeviceCreateInfo& info, vk::Bool32 Features::* flag) {
  const Features* const features = find_link<Features>(info.pNext);
  return features != nullptr && features->*flag != 0;
}

}  // namespace pumice::vulkan
