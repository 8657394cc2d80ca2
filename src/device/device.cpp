#include "device/device.h"

#include <optional>

#include "device/handles.h"
#include "device/matrix_units.h"

namespace pumice::device {
namespace {

/// A compute-only family, where there is one, does not hold up the desktop.
uint32_t choose_queue_family(const vk::raii::PhysicalDevice& physical) {
  const auto families = physical.getQueueFamilyProperties();
  std::optional<uint32_t> general;
  for (uint32_t index = 0; index < families.size(); ++index) {
    if (!(families[index].queueFlags & vk::QueueFlagBits::eCompute)) continue;
    if (!(families[index].queueFlags & vk::QueueFlagBits::eGraphics)) return index;
    if (!general) general = index;
  }
  return general.value_or(0);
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

  const uint32_t family = choose_queue_family(physical);
  const float priority = 1;
  const vk::DeviceQueueCreateInfo queue({}, family, 1, &priority);
  chain.get().setQueueCreateInfos(queue).setPEnabledExtensionNames(extensions);
  vk::raii::Device device(physical, chain.get());

  const vk::PushConstantRange pushed(vk::ShaderStageFlagBits::eCompute, 0, kPushConstantWords * 4);
  vk::raii::PipelineLayout layout(device, vk::PipelineLayoutCreateInfo({}, {}, pushed));
  return std::make_unique<Handles>(Handles{physical, family, std::move(device), std::move(layout)});
}

}  // namespace

Device::Device(const Adapter& adapter)
    : capabilities_(adapter.capabilities),
      handles_(guarded(name(), "opening", [&] { return open(adapter); })) {}

Device::~Device() = default;

}  // namespace pumice::device
