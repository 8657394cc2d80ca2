#include "vulkan/device/compute_units.h"

namespace pumice::vulkan {
namespace {

/// Zero if the driver does not say.
int64_t reported_units(const vk::raii::PhysicalDevice& physical, const Extensions& extensions) {
  if (has_extension(extensions, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME))
    return properties_of<vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV>(physical).shaderSMCount;
  if (has_extension(extensions, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME))
    return properties_of<vk::PhysicalDeviceShaderCoreProperties2AMD>(physical).activeComputeUnitCount;
  // The older form is a little off on a chip that has some units turned off.
  if (has_extension(extensions, VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) {
    const auto chip = properties_of<vk::PhysicalDeviceShaderCorePropertiesAMD>(physical);
    return int64_t{chip.shaderEngineCount} * chip.shaderArraysPerEngineCount *
           chip.computeUnitsPerShaderArray;
  }
  if (has_extension(extensions, VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME))
    return properties_of<vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM>(physical).shaderCoreCount;
  return 0;
}

/// A run of PCI device numbers.
struct Models {
  uint32_t first;
  uint32_t last;
  int64_t units;
};

// No driver of Intel's reports a count. Where one number is sold with several, this is the most.
// clang-format off
constexpr Models kIntelModels[] = {
  {0x4680, 0x4693, 2},   // Alder Lake, for desktops
  {0x46a0, 0x46c3, 6},   // Alder Lake, for laptops
  {0x46d0, 0x46d4, 2},   // Alder Lake-N
  {0x4905, 0x4909, 6},   // Iris Xe Max
  {0x4c8a, 0x4c9a, 2},   // Rocket Lake
  {0x5690, 0x5690, 32},  // Arc A770M
  {0x5691, 0x5691, 24},  // Arc A730M
  {0x5693, 0x5695, 8},   // Arc A370M, A350M
  {0x56a0, 0x56a0, 32},  // Arc A770
  {0x56a1, 0x56a1, 28},  // Arc A750
  {0x56a2, 0x56a2, 24},  // Arc A580
  {0x56a5, 0x56b1, 8},   // Arc A380, A310, Pro A30M to A50
  {0x64a0, 0x64a0, 8},   // Lunar Lake
  {0x7d51, 0x7d55, 8},   // Arrow Lake-H, Meteor Lake-H
  {0x8a50, 0x8a53, 8},   // Ice Lake
  {0x9a40, 0x9a59, 6},   // Tiger Lake
  {0x9a60, 0x9a70, 2},   // Tiger Lake-H
  {0xa780, 0xa78b, 2},   // Raptor Lake, for desktops
  {0xa7a0, 0xa7ad, 6},   // Raptor Lake, for laptops
  {0xb080, 0xb087, 12},  // Arc B390, B370
  {0xe20b, 0xe20b, 20},  // Arc B580
  {0xe20c, 0xe20c, 18},  // Arc B570
  {0xe211, 0xe211, 20},  // Arc Pro B60
  {0xe222, 0xe222, 20},  // Arc Pro B65
  {0xe223, 0xe223, 32},  // Arc Pro B70
};
// clang-format on

/// What nearly all had from Skylake to Comet Lake. Later ones that are not listed have about as many.
constexpr int64_t kUnitsOfIntegratedIntel = 3;

}  // namespace

int64_t count_compute_units(const vk::raii::PhysicalDevice& physical, const Extensions& extensions,
                            const Vendor& vendor) {
  if (const int64_t units = reported_units(physical, extensions); units > 0) return units;
  if (vendor.name != "Intel") return vendor.usual_compute_units;
  const vk::PhysicalDeviceProperties device = physical.getProperties();
  for (const Models& models : kIntelModels) {
    if (models.first <= device.deviceID && device.deviceID <= models.last) return models.units;
  }
  return device.deviceType == vk::PhysicalDeviceType::eIntegratedGpu ? kUnitsOfIntegratedIntel
                                                                     : vendor.usual_compute_units;
}

}  // namespace pumice::vulkan
