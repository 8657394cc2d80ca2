#pragma once

// Private to this folder: the Vulkan objects behind its public types.

#include "device/vulkan.h"

namespace pumice::device {

struct Handles {
  const vk::raii::PhysicalDevice& physical;
  uint32_t queue_family;
  vk::raii::Device device;
  /// Every kernel has this layout: push constants, and no descriptors.
  vk::raii::PipelineLayout layout;
};

/// One driver allocation, which tensors share.
struct Block {
  vk::raii::DeviceMemory memory = nullptr;
  vk::raii::Buffer buffer = nullptr;
  int64_t size = 0;
  int64_t address = 0;
  std::byte* mapped = nullptr;
};

struct Pipeline {
  vk::raii::Pipeline handle;
};

struct Timestamp {
  vk::raii::QueryPool pool;
};

}  // namespace pumice::device
