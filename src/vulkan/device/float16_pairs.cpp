#include "vulkan/device/float16_pairs.h"

namespace pumice::vulkan {
namespace {

constexpr const char* kMixedDotProduct = "VK_VALVE_shader_mixed_float_dot_product";

/// That extension's, which few headers have yet.
struct MixedDotFeatures {
  // NOLINTBEGIN(readability-identifier-naming)
  static constexpr auto structureType = static_cast<vk::StructureType>(1000673000);
  vk::StructureType sType = structureType;
  void* pNext = nullptr;
  // NOLINTEND(readability-identifier-naming)
  vk::Bool32 float16_into_float32 = 0;
  std::array<vk::Bool32, 3> other_types{};
};

}  // namespace

bool has_float16_pairs(const vk::raii::PhysicalDevice& physical, const Extensions& extensions) {
  if (!has_extension(extensions, kMixedDotProduct)) return false;
  MixedDotFeatures offered;
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &offered};
  physical.getDispatcher()->vkGetPhysicalDeviceFeatures2(*physical, &all);
  return offered.float16_into_float32 != 0 &&
         features_of<vk::PhysicalDeviceVulkan12Features>(physical).shaderFloat16 != 0;
}

void enable_float16_pairs(VkPhysicalDeviceVulkan12Features& features, Extras& extras) {
  features.shaderFloat16 = VK_TRUE;
  add_extension(extras, kMixedDotProduct, MixedDotFeatures{.float16_into_float32 = VK_TRUE});
}

bool enables_float16_pairs(const vk::DeviceCreateInfo& info) {
  return enables(info, &MixedDotFeatures::float16_into_float32) &&
         enables(info, &vk::PhysicalDeviceVulkan12Features::shaderFloat16);
}

}  // namespace pumice::vulkan
