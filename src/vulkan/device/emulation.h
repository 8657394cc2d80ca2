#pragma once

#include <string_view>
#include <vector>

#include "vulkan/device/traits.h"

namespace pumice::vulkan {

std::vector<std::string_view> emulation_profiles();

/// `real`, with the tile choices, memory model and arithmetic of the named card, and no limit or feature
/// beyond that card's. "native" changes nothing. Throws InvalidArgument for an unknown name.
Traits emulate(std::string_view profile, Traits real);

}  // namespace pumice::vulkan
