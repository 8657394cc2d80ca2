#pragma once

#include <span>

#include "vulkan/device/launch.h"
#include "vulkan/device/traits.h"
#include "vulkan/kernels/dispatch.h"

namespace pumice::vulkan {

/// A whole shader, with the layout of its arguments.
struct Linked {
  std::string source;
  Launch launch;
};

/// One launch that does all of `batch`, whose bodies must be equal.
Linked link(std::span<const Dispatch* const> batch, const Traits& device);

}  // namespace pumice::vulkan
