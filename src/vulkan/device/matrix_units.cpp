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
using WorkgroupFeatures = vk::PhysicalDeviceCooperativeMatrix2FeaturesNV;
using V12 = vk::PhysicalDeviceVulkan12Features;
using Component = vk::ComponentTypeKHR;

constexpr std::array kWorkgroupFlags{&WorkgroupFeatures::cooperativeMatrixFlexibleDimensions,
                                     &WorkgroupFeatures::cooperativeMatrixPerElementOperations,
                                     &WorkgroupFeatures::cooperativeMatrixReductions,
                                     &WorkgroupFeatures::cooperativeMatrixConversions,
                                     &WorkgroupFeatures::cooperativeMatrixWorkgroupScope,
                                     &WorkgroupFeatures::cooperativeMatrixTensorAddressing};

/// Imitation does without the last two.
auto workgroup_flags(bool imitates) { return std::span(kWorkgroupFlags).first(imitates ? 4 : 6); }

bool can_run_the_kernel(const vk::raii::PhysicalDevice& physical, const Extensions& extensions) {
  if (!has_extension(extensions, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) ||
      !has_extension(extensions, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
    return false;
  }
  const auto common = features_of<V12>(physical);
  return features_of<MatrixFeatures>(physical).cooperativeMatrix != 0 &&
         features_of<SubgroupFeatures>(physical).computeFullSubgroups != 0 && common.vulkanMemoryModel != 0 &&
         common.vulkanMemoryModelDeviceScope != 0 && common.shaderFloat16 != 0;
}

bool multiplies(const auto& offer, Component type, vk::ScopeKHR scope) {
  const Component sums = type == Component::eSint8 ? Component::eSint32 : Component::eFloat32;
  return offer.scope == scope && offer.AType == type && offer.BType == type && offer.CType == sums &&
         offer.ResultType == sums && offer.saturatingAccumulation == 0;
}

/// Of the shapes that take `type` and sum in 32 bits, the nearest to the usual 16 × 16 × 16.
std::optional<MatrixShape> best_shape(const vk::raii::PhysicalDevice& physical, Component type) {
  const auto distance = [](const MatrixShape& shape) {
    return std::abs(shape.m - 16) + std::abs(shape.n - 16) + std::abs(shape.k - 16);
  };
  const auto divides_tiles = [](int64_t side) { return side == 8 || side == 16 || side == 32; };
  std::optional<MatrixShape> best;
  for (const vk::CooperativeMatrixPropertiesKHR& offer : physical.getCooperativeMatrixPropertiesKHR()) {
    const MatrixShape shape{offer.MSize, offer.NSize, offer.KSize};
    const bool serves = multiplies(offer, type, vk::ScopeKHR::eSubgroup) && divides_tiles(shape.m) &&
                        divides_tiles(shape.n) && divides_tiles(shape.k);
    if (serves && (!best || distance(shape) < distance(*best))) best = shape;
  }
  return best;
}

bool has_workgroup_features(const vk::raii::PhysicalDevice& physical, const Extensions& extensions,
                            bool imitates) {
  const auto is_offered = [&](auto flag) { return features_of<WorkgroupFeatures>(physical).*flag != 0; };
  return has_extension(extensions, VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME) &&
         physical.getProperties().apiVersion >= VK_API_VERSION_1_3 &&
         std::ranges::all_of(workgroup_flags(imitates), is_offered);
}

bool has_workgroup_shapes(const vk::raii::PhysicalDevice& physical, Component type) {
  const auto limits = properties_of<vk::PhysicalDeviceCooperativeMatrix2PropertiesNV>(physical);
  const auto serves = [&](const vk::CooperativeMatrixFlexibleDimensionsPropertiesNV& offer) {
    return multiplies(offer, type, vk::ScopeKHR::eWorkgroup) &&
           offer.workgroupInvocations == kWorkgroupThreads && kWorkgroupGranule % offer.MGranularity == 0 &&
           kWorkgroupGranule % offer.NGranularity == 0 && kWorkgroupGranule % offer.KGranularity == 0;
  };
  const int64_t free_bytes = int64_t{physical.getProperties().limits.maxComputeSharedMemorySize} -
                             limits.cooperativeMatrixWorkgroupScopeReservedSharedMemory;
  return limits.cooperativeMatrixFlexibleDimensionsMaxDimension >= kLongestWorkgroupSide &&
         free_bytes >= kWorkgroupSharedBytes &&
         std::ranges::any_of(physical.getCooperativeMatrixFlexibleDimensionsPropertiesNV(), serves);
}

/// A subgroup has the same registers however wide it is, and a narrow one spends fewer of them on indices.
void narrow_subgroups(const vk::raii::PhysicalDevice& physical, Traits& traits) {
  const int64_t lanes = traits.float16_matrix.value_or(MatrixShape{}).n;
  const auto limits = properties_of<vk::PhysicalDeviceSubgroupSizeControlProperties>(physical);
  traits.asks_for_subgroup_size = features_of<SubgroupFeatures>(physical).subgroupSizeControl != 0 &&
                                  limits.requiredSubgroupSizeStages & vk::ShaderStageFlagBits::eCompute &&
                                  limits.minSubgroupSize <= lanes && lanes <= limits.maxSubgroupSize;
  if (!traits.asks_for_subgroup_size) return;
  traits.subgroup_size = lanes;
  traits.most_subgroups = limits.maxComputeWorkgroupSubgroups;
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
  traits.float16_matrix = best_shape(physical, Component::eFloat16);
  if (has_extension(extensions, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME) &&
      features_of<Bfloat16Features>(physical).shaderBFloat16CooperativeMatrix != 0) {
    traits.bfloat16_matrix = best_shape(physical, Component::eBfloat16);
  }
  if (features_of<V12>(physical).shaderInt8 != 0)
    traits.int8_matrix = best_shape(physical, Component::eSint8);
  traits.fast_matrix_units = shows(vendor.matrix_unit_sign, physical, extensions);

  const auto has_workgroups = [&](const std::optional<MatrixShape>& shape, Component type) {
    return shape && traits.storage_16bit && has_workgroup_features(physical, extensions, false) &&
           has_workgroup_shapes(physical, type);
  };
  traits.float16_workgroups = has_workgroups(traits.float16_matrix, Component::eFloat16);
  traits.bfloat16_workgroups = has_workgroups(traits.bfloat16_matrix, Component::eBfloat16);
  traits.imitates_workgroups = traits.kind == Kind::Software && traits.subgroup_size == 8 &&
                               traits.float16_matrix && !traits.float16_workgroups &&
                               has_workgroup_features(physical, extensions, true);
  if (vendor.has_small_register_files) narrow_subgroups(physical, traits);
}

void enable_matrix_units(const Traits& traits, VkPhysicalDeviceVulkan12Features& features, Extras& extras) {
  if (!traits.float16_matrix && !traits.bfloat16_matrix && !traits.int8_matrix) return;
  features.vulkanMemoryModel = features.vulkanMemoryModelDeviceScope = features.shaderFloat16 = VK_TRUE;
  if (traits.int8_matrix) features.shaderInt8 = VK_TRUE;
  add_extension(extras, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME,
                MatrixFeatures().setCooperativeMatrix(true));
  add_extension(
      extras, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME,
      SubgroupFeatures().setComputeFullSubgroups(true).setSubgroupSizeControl(traits.asks_for_subgroup_size));
  if (traits.bfloat16_matrix) {
    add_extension(extras, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME,
                  Bfloat16Features().setShaderBFloat16Type(true).setShaderBFloat16CooperativeMatrix(true));
  }
  if (traits.float16_workgroups || traits.bfloat16_workgroups || traits.imitates_workgroups) {
    WorkgroupFeatures workgroups;
    for (const auto flag : workgroup_flags(traits.imitates_workgroups)) workgroups.*flag = VK_TRUE;
    add_extension(extras, VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME, workgroups);
  }
}

void keep_to_enabled_matrix_units(Traits& traits, const vk::DeviceCreateInfo& info) {
  using V13 = vk::PhysicalDeviceVulkan13Features;
  const bool has_subgroups =
      (enables(info, &SubgroupFeatures::computeFullSubgroups) || enables(info, &V13::computeFullSubgroups)) &&
      (!traits.asks_for_subgroup_size || enables(info, &SubgroupFeatures::subgroupSizeControl) ||
       enables(info, &V13::subgroupSizeControl));
  const bool is_enabled = has_subgroups && enables(info, &MatrixFeatures::cooperativeMatrix) &&
                          enables(info, &V12::vulkanMemoryModel) &&
                          enables(info, &V12::vulkanMemoryModelDeviceScope) &&
                          enables(info, &V12::shaderFloat16);
  if (!is_enabled) traits.float16_matrix.reset();
  if (!is_enabled || !enables(info, &Bfloat16Features::shaderBFloat16CooperativeMatrix))
    traits.bfloat16_matrix.reset();
  if (!is_enabled || !enables(info, &V12::shaderInt8)) traits.int8_matrix.reset();
  traits.fast_matrix_units &= is_enabled;

  // Nothing else says that the application's instance is of Vulkan 1.3.
  const bool has_workgroups =
      find_link<V13>(info.pNext) != nullptr && traits.storage_16bit &&
      std::ranges::all_of(kWorkgroupFlags, [&](auto flag) { return enables(info, flag); });
  traits.imitates_workgroups = false;
  traits.float16_workgroups &= has_workgroups && traits.float16_matrix;
  traits.bfloat16_workgroups &= has_workgroups && traits.bfloat16_matrix;
}

#else

bool is_built_with_matrix_units() { return false; }

void describe_matrix_units(const vk::raii::PhysicalDevice&, const Extensions&, const Vendor&, Traits&) {}

void enable_matrix_units(const Traits&, VkPhysicalDeviceVulkan12Features&, Extras&) {}

void keep_to_enabled_matrix_units(Traits&, const vk::DeviceCreateInfo&) {}

#endif

}  // namespace pumice::vulkan
