#include "vulkan/device/pipeline_report.h"

#include "base/settings.h"

namespace pumice::vulkan {
namespace {

std::string text_of(const vk::PipelineExecutableStatisticKHR& statistic) {
  switch (statistic.format) {
    case vk::PipelineExecutableStatisticFormatKHR::eBool32: return fmt::to_string(statistic.value.b32);
    case vk::PipelineExecutableStatisticFormatKHR::eInt64: return fmt::to_string(statistic.value.i64);
    case vk::PipelineExecutableStatisticFormatKHR::eUint64: return fmt::to_string(statistic.value.u64);
    case vk::PipelineExecutableStatisticFormatKHR::eFloat64: break;
  }
  return fmt::to_string(statistic.value.f64);
}

/// Drivers list a kernel's forms in the order in which they were made.
std::string final_form(const vk::raii::Device& device, const vk::PipelineExecutableInfoKHR& executable) {
  auto forms = device.getPipelineExecutableInternalRepresentationsKHR(executable);
  if (forms.empty()) return {};
  // That gave only their sizes. Intel's driver writes the text again, and may then pad it more.
  forms.back().dataSize *= 2;
  std::string text(forms.back().dataSize, '\0');
  forms.back().pData = text.data();
  auto count = static_cast<uint32_t>(forms.size());
  const vk::Result result = (*device).getPipelineExecutableInternalRepresentationsKHR(
      &executable, &count, forms.data(), *device.getDispatcher());
  if (result != vk::Result::eSuccess || forms.back().isText == 0) return {};
  return text.substr(0, text.find('\0'));
}

}  // namespace

bool wants_reports_from(const vk::raii::PhysicalDevice& physical) {
  return !settings().dump_dir.empty() && has_extension(physical.enumerateDeviceExtensionProperties(),
                                                       VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
}

std::string report_on(const vk::raii::Device& device, vk::Pipeline pipeline) {
  const auto executables = device.getPipelineExecutablePropertiesKHR({pipeline});
  if (executables.empty()) return {};
  // A compute pipeline of a fixed workgroup has one.
  const vk::PipelineExecutableInfoKHR executable(pipeline, 0);
  std::string report = fmt::format("Subgroup size: {}\n", executables.front().subgroupSize);
  for (const auto& statistic : device.getPipelineExecutableStatisticsKHR(executable))
    report += fmt::format("{}: {}\n", statistic.name.data(), text_of(statistic));
  return report + "\n" + final_form(device, executable);
}

}  // namespace pumice::vulkan
