#pragma once

#include "backend/tuning.h"
#include "vulkan/device/traits.h"

namespace pumice::vulkan {

/// What the kernels are being made for.
struct Target {
  const Traits& device;
  const backend::Tuning& tuning;
};

}  // namespace pumice::vulkan
