#pragma once

#include <cstdint>
#include <string_view>

#include "device/capabilities.h"

namespace pumice::device {

/// What Vulkan cannot tell us about a vendor's GPUs.
struct Vendor {
  uint32_t id;
  std::string_view name;
  Tiling tiling;
  /// Generations with matrix units also have the registers for larger tiles.
  Tiling tiling_with_matrix_units;
  /// For drivers that do not report their count.
  int64_t usual_compute_units;
};

inline constexpr Vendor kVendors[] = {
    {0x1002, "AMD", Tiling::ModestGpu, Tiling::LargeGpu, 32},
    {0x106b, "Apple", Tiling::ModestGpu, Tiling::ModestGpu, 16},
    {0x10de, "NVIDIA", Tiling::LargeGpu, Tiling::LargeGpu, 40},
    {0x13b5, "Arm", Tiling::ModestGpu, Tiling::ModestGpu, 8},
    {0x5143, "Qualcomm", Tiling::ModestGpu, Tiling::ModestGpu, 6},
    {0x8086, "Intel", Tiling::ModestGpu, Tiling::ModestGpu, 16},
    {0x10005, "Mesa", Tiling::ModestGpu, Tiling::ModestGpu, 16},
};

constexpr Vendor vendor_of(uint32_t id) {
  for (const Vendor& vendor : kVendors) {
    if (vendor.id == id) return vendor;
  }
  return {id, "unknown", Tiling::ModestGpu, Tiling::ModestGpu, 16};
}

}  // namespace pumice::device
