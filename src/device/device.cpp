#include "device/device.h"

#include <optional>

#include "device/handles.h"
#include "device/matrix_units.h"

namespace pumice::device {
namespace {

/// A compute-only family, where there is one, does not hold up the desktop.
uint32_t choose_compute_family(const vk::raii::PhysicalDevice& physical) {
  const auto families = physical.getQueueFamilyProperties();
  std::optional<uint32_t> general;
  for (uint32_t index = 0; index < families.size(); ++index) {
    if (!(families[index].queueFlags & vk::QueueFlagBits::eCompute)) continue;
    if (!(families[index].queueFlags & vk::QueueFlagBits::eGraphics)) return index;
    if (!general) general = index;
  }
  return general.value_or(0);
}

/// Such a family is a copy engine, which runs beside the kernels.
std::optional<uint32_t> find_transfer_family(const vk::raii::PhysicalDevice& physical) {
  using enum vk::QueueFlagBits;
  const auto families = physical.getQueueFamilyProperties();
  for (uint32_t index = 0; index < families.size(); ++index) {
    if ((families[index].queueFlags & ~(eSparseBinding | eProtected)) == eTransfer) return index;
  }
  return std::nullopt;
}

std::unique_ptr<Handles> open(const Adapter& adapter) {
  const vk::raii::PhysicalDevice& physical = physical_devices().at(adapter.index);
  const Capabilities& capabilities = adapter.capabilities;

  vk::StructureChain<vk::DeviceCreateInfo, vk::PhysicalDeviceFeatures2, vk::PhysicalDeviceVulkan11Features,
                     vk::PhysicalDeviceVulkan12Features>
      chain;
  chain.get<vk::PhysicalDeviceFeatures2>().features.setShaderInt64(true).setShaderFloat64(
      capabilities.float64);
  chain.get<vk::PhysicalDeviceVulkan11Features>().setStorageBuffer16BitAccess(capabilities.storage_16bit);
  chain.get<vk::PhysicalDeviceVulkan12Features>()
      .setBufferDeviceAddress(true)
      .setTimelineSemaphore(true)
      .setStorageBuffer8BitAccess(capabilities.storage_8bit);

  // A device that has this extension must be opened with it.
  constexpr const char* kPortability = "VK_KHR_portability_subset";
  std::vector<const char*> extensions;
  if (has_extension(physical.enumerateDeviceExtensionProperties(), kPortability)) {
    extensions.push_back(kPortability);
  }

  const auto matrix_features =
      enable_matrix_units(capabilities, extensions, chain.get<vk::PhysicalDeviceVulkan12Features>());

  const uint32_t compute = choose_compute_family(physical);
  const uint32_t transfer = find_transfer_family(physical).value_or(compute);
  const float priority = 1;
  std::vector<vk::DeviceQueueCreateInfo> queues{{{}, compute, 1, &priority}};
  if (transfer != compute) queues.push_back({{}, transfer, 1, &priority});
  chain.get().setQueueCreateInfos(queues).setPEnabledExtensionNames(extensions);
  vk::raii::Device device(physical, chain.get());

  const vk::PushConstantRange pushed(vk::ShaderStageFlagBits::eCompute, 0, kPushConstantWords * 4);
  vk::raii::PipelineLayout layout(device, vk::PipelineLayoutCreateInfo({}, {}, pushed));
  const std::vector<int64_t> free_bytes = free_heap_bytes(physical);
  std::vector<Heap> heaps(free_bytes.size());
  for (size_t heap = 0; heap < heaps.size(); ++heap)
    heaps[heap].free_at_first = with_headroom(free_bytes[heap]);
  return std::make_unique<Handles>(Handles{physical, compute, transfer, capabilities.unified_memory,
                                           std::move(device), std::move(layout), std::move(heaps)});
}

}  // namespace

Device::Device(const Adapter& adapter)
    : capabilities_(adapter.capabilities),
      handles_(guarded(name(), "opening", [&] { return open(adapter); })) {}

Device::~Device() = default;

}  // namespace pumice::device
