#include <fmt/ranges.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "vulkan/device/adapter.h"
#include "vulkan/device/compute_units.h"
#include "vulkan/device/float16_pairs.h"
#include "vulkan/device/heaps.h"
#include "vulkan/device/matrix_units.h"

namespace pumice::vulkan {
namespace {

Kind kind_of(vk::PhysicalDeviceType type) {
  switch (type) {
    case vk::PhysicalDeviceType::eDiscreteGpu: return Kind::Discrete;
    case vk::PhysicalDeviceType::eIntegratedGpu: return Kind::Integrated;
    case vk::PhysicalDeviceType::eCpu: return Kind::Software;
    default: return Kind::Other;
  }
}

void describe_memory(const vk::raii::PhysicalDevice& physical, Traits& traits) {
  const vk::PhysicalDeviceMemoryProperties memory = physical.getMemoryProperties();
  const std::vector<int64_t> free_bytes = free_heap_bytes(physical);
  for (uint32_t index = 0; index < memory.memoryHeapCount; ++index) {
    const vk::MemoryHeap& heap = memory.memoryHeaps[index];
    if (!(heap.flags & vk::MemoryHeapFlagBits::eDeviceLocal)) {
      traits.free_host_bytes = std::max(traits.free_host_bytes, free_bytes[index]);
    } else if (std::cmp_greater(heap.size, traits.memory_bytes)) {
      traits.memory_bytes = static_cast<int64_t>(heap.size);
      traits.free_memory_bytes = free_bytes[index];
    }
  }
  traits.unified_memory = traits.kind == Kind::Integrated || traits.kind == Kind::Software;
}

int64_t largest_allocation(const vk::raii::PhysicalDevice& physical) {
  uint64_t bytes = std::min<uint64_t>(
      properties_of<vk::PhysicalDeviceVulkan11Properties>(physical).maxMemoryAllocationSize, INT64_MAX);
  if (has_extension(physical.enumerateDeviceExtensionProperties(), VK_KHR_MAINTENANCE_4_EXTENSION_NAME))
    bytes = std::min(bytes, properties_of<vk::PhysicalDeviceMaintenance4Properties>(physical).maxBufferSize);
  return static_cast<int64_t>(bytes);
}

FloatWidths widths_with(vk::Bool32 of_16, vk::Bool32 of_32, vk::Bool32 of_64) {
  return (of_16 != 0 ? 16U : 0) | (of_32 != 0 ? 32U : 0) | (of_64 != 0 ? 64U : 0);
}

/// The widths that must all be given the same mode, or none.
FloatWidths tied_widths(vk::ShaderFloatControlsIndependence independence) {
  using enum vk::ShaderFloatControlsIndependence;
  return independence == eAll ? 0 : independence == e32BitOnly ? 16U | 64U : 16U | 32U | 64U;
}

void describe_float16(const vk::PhysicalDeviceVulkan12Properties& device, Traits& traits) {
  const FloatWidths needed = 16U | tied_widths(device.denormBehaviorIndependence);
  const FloatWidths offered =
      widths_with(device.shaderDenormPreserveFloat16, VK_FALSE, device.shaderDenormPreserveFloat64);
  const bool can_ask = (offered & needed) == needed;
  // Mesa's software driver cannot be asked, but a processor's conversions never flush a float16.
  traits.converts_float16 = (traits.keeps_nan & traits.rounds_to_even & 16U) != 0 &&
                            (can_ask || device.driverID == vk::DriverId::eMesaLlvmpipe);
  traits.keeps_subnormals = traits.converts_float16 && can_ask ? needed : 0;
}

void describe_arithmetic(const vk::PhysicalDeviceVulkan12Properties& device, Traits& traits) {
  traits.keeps_nan =
      widths_with(device.shaderSignedZeroInfNanPreserveFloat16, device.shaderSignedZeroInfNanPreserveFloat32,
                  device.shaderSignedZeroInfNanPreserveFloat64);
  const FloatWidths offered =
      widths_with(device.shaderRoundingModeRTEFloat16, device.shaderRoundingModeRTEFloat32,
                  device.shaderRoundingModeRTEFloat64);
  const FloatWidths tied = tied_widths(device.roundingModeIndependence);
  traits.rounds_to_even = (offered & tied) == tied ? offered : offered & ~tied;
  traits.divides_exactly = device.driverID == vk::DriverId::eMesaLlvmpipe;
  traits.has_slow_helpers = device.driverID == vk::DriverId::eMoltenvk;
}

void identify_gpu(const vk::PhysicalDeviceVulkan11Properties& device, vk::DriverId driver, Adapter& adapter) {
  // dozen and MoltenVK give two GPUs of one model the same UUID, and dozen's is not the native driver's. Both
  // have a LUID, as does every driver on Windows. A Mac has only one GPU of Apple's, which each driver names
  // its own way.
  const auto is_set = [](uint8_t byte) { return byte != 0; };
  if (adapter.vendor == "Apple") {
    adapter.hardware = adapter.vendor;
  } else if (device.deviceLUIDValid != 0) {
    // Linked cards share one, and are its nodes.
    adapter.hardware =
        fmt::format("{:02x} {}", fmt::join(device.deviceLUID, ""), std::max(device.deviceNodeMask, 1U));
  } else if (std::ranges::any_of(device.deviceUUID, is_set)) {
    adapter.hardware = fmt::format("{:x} {:02x}", adapter.vendor_id, fmt::join(device.deviceUUID, ""));
  }
  // dozen, which older headers do not name, only translates. AMD's own drivers give way to Mesa's.
  constexpr auto kDozen = static_cast<vk::DriverId>(23);
  const bool is_amds_own = driver == vk::DriverId::eAmdOpenSource || driver == vk::DriverId::eAmdProprietary;
  adapter.driver_rank = driver == kDozen ? 2 : is_amds_own ? 1 : 0;
}

/// Fills in what only Vulkan 1.2 can tell, and lists the required features that are missing.
std::vector<std::string_view> describe_features(const vk::raii::PhysicalDevice& physical, Adapter& adapter) {
  const vk::PhysicalDeviceFeatures v10 = physical.getFeatures();
  const auto v11 = features_of<vk::PhysicalDeviceVulkan11Features>(physical);
  const auto v12 = features_of<vk::PhysicalDeviceVulkan12Features>(physical);
  const auto properties = properties_of<vk::PhysicalDeviceVulkan12Properties>(physical);
  const auto limits = properties_of<vk::PhysicalDeviceVulkan11Properties>(physical);

  Traits& traits = adapter.traits;
  adapter.driver = fmt::format("{} {}", properties.driverName.data(), properties.driverInfo.data());
  traits.max_allocation_bytes = largest_allocation(physical);
  // The first release that is known not to.
  traits.cuts_loops = properties.driverID == vk::DriverId::eMesaLlvmpipe &&
                      adapter.driver_version < VK_MAKE_API_VERSION(0, 26, 2, 0);
  traits.subgroup_size = limits.subgroupSize;
  traits.storage_8bit = v12.storageBuffer8BitAccess != 0;
  traits.storage_16bit = v11.storageBuffer16BitAccess != 0;
  traits.float64 = v10.shaderFloat64 != 0;
  describe_arithmetic(properties, traits);
  if (v12.shaderFloat16 != 0) describe_float16(properties, traits);
  identify_gpu(limits, properties.driverID, adapter);

  const auto computes = [](const vk::QueueFamilyProperties& family) {
    return static_cast<bool>(family.queueFlags & vk::QueueFlagBits::eCompute);
  };
  std::vector<std::string_view> missing;
  if (v12.bufferDeviceAddress == 0) missing.emplace_back("buffer device addresses");
  if (v12.timelineSemaphore == 0) missing.emplace_back("timeline semaphores");
  if (v10.shaderInt64 == 0) missing.emplace_back("64-bit integers");
  if (std::ranges::none_of(physical.getQueueFamilyProperties(), computes))
    missing.emplace_back("a compute queue");
  return missing;
}

}  // namespace

Adapter describe(const vk::raii::PhysicalDevice& physical, size_t index) {
  const vk::PhysicalDeviceProperties properties = physical.getProperties();
  const Vendor vendor = vendor_of(properties.vendorID);
  Adapter adapter;
  adapter.index = index;
  adapter.vendor = vendor.name;
  adapter.vendor_id = vendor.id;
  adapter.driver_version = properties.driverVersion;
  adapter.vulkan_version = fmt::format("{}.{}", VK_API_VERSION_MAJOR(properties.apiVersion),
                                       VK_API_VERSION_MINOR(properties.apiVersion));

  Traits& traits = adapter.traits;
  traits.name = properties.deviceName.data();
  traits.kind = kind_of(properties.deviceType);
  traits.shared_memory_bytes = properties.limits.maxComputeSharedMemorySize;
  traits.max_group_threads = std::min(properties.limits.maxComputeWorkGroupInvocations,
                                      properties.limits.maxComputeWorkGroupSize[0]);
  describe_memory(physical, traits);
  if (properties.apiVersion < VK_API_VERSION_1_2) {
    adapter.problem = fmt::format("it has Vulkan {}, and 1.2 is needed", adapter.vulkan_version);
    return adapter;
  }

  const std::vector<std::string_view> missing = describe_features(physical, adapter);
  if (!missing.empty()) adapter.problem = fmt::format("it lacks {}", fmt::join(missing, ", "));

  const Extensions extensions = physical.enumerateDeviceExtensionProperties();
  describe_matrix_units(physical, extensions, vendor, traits);
  if (vendor.has_small_register_files) traits.sums_in_a_lane = kSumsInASmallLane;
  traits.float16_pairs = has_float16_pairs(physical, extensions);
  if (traits.kind == Kind::Software) {
    traits.tiling = Tiling::Software;
    traits.compute_units = std::max(std::thread::hardware_concurrency(), 1U);
  } else {
    traits.tiling = traits.fast_matrix_units ? vendor.tiling_with_matrix_units : vendor.tiling;
    traits.compute_units = count_compute_units(physical, extensions, vendor);
  }
  return adapter;
}

Discovery ask_drivers() {
  Discovery discovery;
  try {
    for (const auto& physical : physical_devices()) {
      discovery.adapters.push_back(describe(physical, discovery.adapters.size()));
    }
  } catch (const InvalidArgument&) {
    throw;
  } catch (const std::runtime_error& error) {
    discovery.problem = fmt::format("Vulkan would not start ({})", error.what());
  }
  return discovery;
}

const Discovery& discover() {
  static const Discovery discovery = ask_drivers();
  return discovery;
}

}  // namespace pumice::vulkan
