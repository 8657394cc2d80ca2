#pragma once

#include <ATen/core/Generator.h>

#include <optional>

#include "ops/random/random.h"

namespace pumice::pytorch {

/// A negative index means the current device.
at::Generator make_generator(c10::DeviceIndex device);
const at::Generator& default_generator(c10::DeviceIndex device);

/// Seeds every device's default generator, without starting Vulkan.
void seed_all(uint64_t seed);

/// The next draw of `generator`, or of the current device's default one.
ops::Draw next_draw(const std::optional<at::Generator>& generator);

}  // namespace pumice::pytorch
