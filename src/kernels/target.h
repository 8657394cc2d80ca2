#pragma once

#include "device/capabilities.h"
#include "kernels/tuning.h"

namespace pumice::kernels {

/// What the kernels are being made for.
struct Target {
  device::Capabilities device;
  Tuning tuning;
};

}  // namespace pumice::kernels
