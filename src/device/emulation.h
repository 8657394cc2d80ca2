#pragma once

#include <string_view>
#include <vector>

#include "device/capabilities.h"

namespace pumice::device {

std::vector<std::string_view> emulation_profiles();

/// `real`, with the tile choices and memory model of the named card, and no limit or feature beyond
/// that card's. "native" changes nothing. Throws InvalidArgument for an unknown name.
Capabilities emulate(std::string_view profile, Capabilities real);

}  // namespace pumice::device
