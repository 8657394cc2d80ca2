#pragma once

// Private to this folder: the Vulkan objects behind its public types.

#include "device/heaps.h"

namespace pumice::device {

struct Handles {
  const vk::raii::PhysicalDevice& physical;
  uint32_t compute_family;
  /// One that only copies, or else the same.
  uint32_t transfer_family;
  bool unified_memory;
  vk::raii::Device device;
  /// Every kernel has this layout: push constants, and no descriptors.
  vk::raii::PipelineLayout layout;
  mutable std::vector<Heap> heaps;
};

struct Pipeline {
  vk::raii::Pipeline handle;
};

struct Timestamp {
  vk::raii::QueryPool pool;
};

}  // namespace pumice::device
