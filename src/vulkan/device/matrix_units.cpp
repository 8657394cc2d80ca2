#include "vulkan/device/matrix_units.h"

#include <algorithm>
#include <cstdlib>

#include "vulkan/device/adapter.h"

namespace pumice::vulkan {

#if defined(VK_KHR_cooperative_matrix) && defined(VK_KHR_shader_bfloat16)

namespace {

using MatrixFeatures = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR;
using SubgroupFeatures = vk::PhysicalDeviceSubgroupSizeControlFeatures;
using Bfloat16Features = vk::PhysicalDeviceShaderBfloat16FeaturesKHR;

bool can_run_the_kernel(const vk::raii::PhysicalDevice& physical, const Extensions& extensions) {
  if (!has_extension(extensions, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) ||
      !has_extension(extensions, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
    return false;
  }
  const auto common = features_of<vk::PhysicalDeviceVulkan12Features>(physical);
  return features_of<MatrixFeatures>(physical).cooperativeMatrix != 0 &&
         features_of<SubgroupFeatures>(physical).computeFullSubgroups != 0 && common.vulkanMemoryModel != 0 &&
         common.vulkanMemoryModelDeviceScope != 0 && common.shaderFloat16 != 0;
}

/// Of the shapes that take `type` and sum in float32, the nearest to the usual 16 × 16 × 16.
std::optional<MatrixShape> best_shape(const vk::raii::PhysicalDevice& physical, vk::ComponentTypeKHR type) {
  const auto distance = [](const MatrixShape& shape) {
    return std::abs(shape.m - 16) + std::abs(shape.n - 16) + std::abs(shape.k - 16);
  };
  const auto divides_tiles = [](int64_t side) { return side == 8 || side == 16 || side == 32; };
  std::optional<MatrixShape> best;
  for (const vk::CooperativeMatrixPropertiesKHR& offer : physical.getCooperativeMatrixPropertiesKHR()) {
    const MatrixShape shape{offer.MSize, offer.NSize, offer.KSize};
    const bool serves = offer.scope == vk::ScopeKHR::eSubgroup && offer.AType == type &&
                        offer.BType == type && offer.CType == vk::ComponentTypeKHR::eFloat32 &&
                        offer.ResultType == offer.CType && divides_tiles(shape.m) && divides_tiles(shape.n) &&
                        divides_tiles(shape.k);
    if (serves && (!best || distance(shape) < distance(*best))) best = shape;
  }
  return best;
}

bool shows(MatrixUnitSign sign, const vk::raii::PhysicalDevice& physical, const Extensions& extensions) {
  switch (sign) {
    case MatrixUnitSign::Advertised: return true;
    case MatrixUnitSign::MixedSignDotProduct:
      return has_extension(extensions, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME) &&
             properties_of<vk::PhysicalDeviceShaderIntegerDotProductProperties>(physical)
                     .integerDotProduct4x8BitPackedMixedSignednessAccelerated != 0;
    case MatrixUnitSign::NoNarrowSubgroups:
      return properties_of<vk::PhysicalDeviceSubgroupSizeControlProperties>(physical).minSubgroupSize >= 16;
    case MatrixUnitSign::Never: break;
  }
  return false;
}

}  // namespace

bool is_built_with_matrix_units() { return true; }

void describe_matrix_units(const vk::raii::PhysicalDevice& physical, const Extensions& extensions,
                           const Vendor& vendor, Traits& traits) {
  // Mesa's software driver crashes on matrices when its subgroups are wider than they are.
  if (traits.kind == Kind::Software && traits.subgroup_size > 8) return;
  if (!can_run_the_kernel(physical, extensions)) return;
  traits.float16_matrix = best_shape(physical, vk::ComponentTypeKHR::eFloat16);
  if (has_extension(extensions, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME) &&
      features_of<Bfloat16Features>(physical).shaderBFloat16CooperativeMatrix != 0) {
    traits.bfloat16_matrix = best_shape(physical, vk::ComponentTypeKHR::eBfloat16);
  }
  traits.fast_matrix_units = shows(vendor.matrix_unit_sign, physical, extensions);
}

Extras enable_matrix_units(const Traits& traits, VkPhysicalDeviceVulkan12Features& features) {
  if (!traits.float16_matrix && !traits.bfloat16_matrix) return {};
  const auto links = std::make_shared<std::tuple<MatrixFeatures, SubgroupFeatures, Bfloat16Features>>();
  auto& [matrix, subgroups, bfloat16] = *links;
  Extras extras{{VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME},
                {links, &matrix}};
  features.vulkanMemoryModel = features.vulkanMemoryModelDeviceScope = features.shaderFloat16 = VK_TRUE;
  matrix.setCooperativeMatrix(true).setPNext(&subgroups);
  subgroups.setComputeFullSubgroups(true);
  if (traits.bfloat16_matrix) {
    extras.extensions.push_back(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
    subgroups.setPNext(&bfloat16.setShaderBFloat16Type(true).setShaderBFloat16CooperativeMatrix(true));
  }
  return extras;
}

void keep_to_enabled_matrix_units(Traits& traits, const vk::DeviceCreateInfo& info) {
  using V12 = vk::PhysicalDeviceVulkan12Features;
  const bool is_enabled = enables(info, &MatrixFeatures::cooperativeMatrix) &&
                          (enables(info, &SubgroupFeatures::computeFullSubgroups) ||
                           enables(info, &vk::PhysicalDeviceVulkan13Features::computeFullSubgroups)) &&
                          enables(info, &V12::vulkanMemoryModel) &&
                          enables(info, &V12::vulkanMemoryModelDeviceScope) &&
                          enables(info, &V12::shaderFloat16);
  if (!is_enabled) traits.float16_matrix.reset();
  if (!is_enabled || !enables(info, &Bfloat16Features::shaderBFloat16CooperativeMatrix))
    traits.bfloat16_matrix.reset();
  traits.fast_matrix_units &= is_enabled;
}

#else

bool is_built_with_matrix_units() { return false; }

void describe_matrix_units(const vk::raii::PhysicalDevice&, const Extensions&, const Vendor&, Traits&) {}

Extras enable_matrix_units(const Traits&, VkPhysicalDeviceVulkan12Features&) { return {}; }

void keep_to_enabled_matrix_units(Traits&, const vk::DeviceCreateInfo&) {}

#endif

}  // namespace pumice::vulkan
