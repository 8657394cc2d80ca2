#pragma once

// Private to this folder: what a driver's compiler made of a kernel, for PUMICE_DUMP.

#include <string>

#include "vulkan/device/vulkan.h"

namespace pumice::vulkan {

/// Whether reports are wanted, and `physical` gives them. It must then be opened with
/// VK_KHR_pipeline_executable_properties.
bool wants_reports_from(const vk::raii::PhysicalDevice& physical);

/// A pipeline must be created with these to be reported on.
inline constexpr vk::PipelineCreateFlags kKeepForReport =
    vk::PipelineCreateFlagBits::eCaptureStatisticsKHR |
    vk::PipelineCreateFlagBits::eCaptureInternalRepresentationsKHR;

/// A line of "name: value" for each statistic. Then a blank one, and the machine code if the driver shows it.
std::string report_on(const vk::raii::Device& device, vk::Pipeline pipeline);

}  // namespace pumice::vulkan
