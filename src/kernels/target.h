#pragma once

#include "device/capabilities.h"

namespace pumice::kernels {

struct MatmulTile;

/// What the kernels are being made for.
struct Target {
  device::Capabilities device;
  /// If set, every matmul and convolution that can takes this row.
  const MatmulTile* pinned_tile = nullptr;
};

}  // namespace pumice::kernels
