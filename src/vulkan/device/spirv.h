#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "vulkan/device/traits.h"

namespace pumice::vulkan {

/// A compiled kernel, with what GLSL cannot say of its arithmetic: the float controls that `device` has, and
/// another spelling of `precise` if it `has_slow_helpers`.
std::vector<uint32_t> adapt_spirv(std::span<const uint32_t> spirv, const Traits& device);

}  // namespace pumice::vulkan
