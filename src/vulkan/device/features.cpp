#include "vulkan/device/features.h"

#include <fmt/ranges.h>

#include "vulkan/device/float16_pairs.h"
#include "vulkan/device/matrix_units.h"

namespace pumice::vulkan {

Extras enable_features(const vk::raii::PhysicalDevice& physical, const Traits& traits,
                       const CoreFeatures& features) {
  features.v10.shaderInt64 = features.v12.bufferDeviceAddress = features.v12.timelineSemaphore = VK_TRUE;
  if (traits.float64) features.v10.shaderFloat64 = VK_TRUE;
  if (traits.converts_float16) features.v12.shaderFloat16 = VK_TRUE;
  if (traits.storage_16bit) features.v11.storageBuffer16BitAccess = VK_TRUE;
  if (traits.storage_8bit) features.v12.storageBuffer8BitAccess = VK_TRUE;

  Extras extras;
  if (!traits.imitates_instructions) {
    enable_matrix_units(traits, features.v12, extras);
    if (traits.float16_pairs) enable_float16_pairs(features.v12, extras);
  }
  // A device that has this extension must be opened with it.
  constexpr const char* kPortability = "VK_KHR_portability_subset";
  if (has_extension(physical.enumerateDeviceExtensionProperties(), kPortability))
    extras.extensions.push_back(kPortability);
  return extras;
}

void keep_to_enabled_features(Traits& traits, const vk::DeviceCreateInfo& info) {
  using V11 = vk::PhysicalDeviceVulkan11Features;
  using V12 = vk::PhysicalDeviceVulkan12Features;
  vk::PhysicalDeviceFeatures v10;
  if (info.pEnabledFeatures != nullptr) v10 = *info.pEnabledFeatures;
  if (const auto* const chained = find_link<vk::PhysicalDeviceFeatures2>(info.pNext)) v10 = chained->features;

  std::vector<std::string_view> missing;
  if (v10.shaderInt64 == 0) missing.emplace_back("shaderInt64");
  if (!enables(info, &V12::bufferDeviceAddress) &&
      !enables(info, &vk::PhysicalDeviceBufferDeviceAddressFeatures::bufferDeviceAddress)) {
    missing.emplace_back("bufferDeviceAddress");
  }
  if (!enables(info, &V12::timelineSemaphore) &&
      !enables(info, &vk::PhysicalDeviceTimelineSemaphoreFeatures::timelineSemaphore)) {
    missing.emplace_back("timelineSemaphore");
  }
  require(missing.empty(), "{} was created without {}", traits.name, fmt::join(missing, ", "));

  traits.float64 &= v10.shaderFloat64 != 0;
  traits.converts_float16 &= enables(info, &V12::shaderFloat16);
  traits.storage_16bit &= enables(info, &V11::storageBuffer16BitAccess);
  traits.storage_8bit &= enables(info, &V12::storageBuffer8BitAccess);
  traits.float16_pairs &= enables_float16_pairs(info);
  keep_to_enabled_matrix_units(traits, info);
}

}  // namespace pumice::vulkan
