#include <algorithm>

#include "base/counters.h"
#include "base/log.h"
#include "vulkan/device/vulkan.h"

namespace pumice::vulkan {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

// Vulkan-Hpp changed this callback's parameter types between releases, so they are deduced.
constexpr auto report_validation = [](auto, auto, const auto* data, void*) -> vk::Bool32 {
  ++counters().validation_errors;
  notify("validation: {}", data->pMessage);
  return VK_FALSE;
};

class Instance {
 public:
  Instance() : instance_(create(loader_)), devices_(instance_.enumeratePhysicalDevices()) {
    if (!settings().validate) return;
    using Severity = vk::DebugUtilsMessageSeverityFlagBitsEXT;
    vk::DebugUtilsMessengerCreateInfoEXT info({}, Severity::eWarning | Severity::eError,
                                              vk::DebugUtilsMessageTypeFlagBitsEXT::eValidation);
    info.pfnUserCallback = report_validation;
    messenger_ = instance_.createDebugUtilsMessengerEXT(info);
  }

  const std::vector<vk::raii::PhysicalDevice>& devices() const { return devices_; }

 private:
  static vk::raii::Instance create(const vk::raii::Context& loader) {
    std::vector<const char*> layers;
    std::vector<const char*> extensions;
    if (settings().validate) {
      const auto is_validation = [](const vk::LayerProperties& layer) {
        return std::string_view(layer.layerName.data()) == kValidationLayer;
      };
      require(std::ranges::any_of(loader.enumerateInstanceLayerProperties(), is_validation),
              "PUMICE_VALIDATE=1 needs the Vulkan validation layers, which are not installed");
      layers.push_back(kValidationLayer);
      extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    }
    // Without this the loader hides MoltenVK.
    vk::InstanceCreateFlags flags;
    if (has_extension(loader.enumerateInstanceExtensionProperties(),
                      VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
      extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
      flags = vk::InstanceCreateFlagBits::eEnumeratePortabilityKHR;
    }
    // The most that is used. Only workgroup matrices need more than 1.2.
    const vk::ApplicationInfo application("Pumice", 0, "Pumice", 0, VK_API_VERSION_1_3);
    return {loader, vk::InstanceCreateInfo(flags, &application, layers, extensions)};
  }

  vk::raii::Context loader_;
  vk::raii::Instance instance_;
  std::vector<vk::raii::PhysicalDevice> devices_;
  vk::raii::DebugUtilsMessengerEXT messenger_ = nullptr;
};

}  // namespace

bool has_extension(const Extensions& extensions, std::string_view name) {
  return std::ranges::any_of(extensions,
                             [&](const auto& found) { return found.extensionName.data() == name; });
}

const std::vector<vk::raii::PhysicalDevice>& physical_devices() {
  // Never destroyed: at exit, drivers may be unloaded before our destructors run.
  static const auto* const instance = new Instance;
  return instance->devices();
}

}  // namespace pumice::vulkan
