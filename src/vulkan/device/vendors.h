#pragma once

#include <cstdint>
#include <string_view>

#include "vulkan/device/traits.h"

namespace pumice::vulkan {

/// How to tell real matrix units from a driver's emulation of them, or from units slower than plain kernels.
enum class MatrixUnitSign : uint8_t {
  Advertised,
  /// RDNA 3 brought both.
  MixedSignDotProduct,
  /// Xe2 dropped subgroups of eight.
  NoNarrowSubgroups,
  Never,
};

/// What Vulkan cannot tell us about a vendor's GPUs.
struct Vendor {
  uint32_t id;
  std::string_view name;
  Tiling tiling;
  /// Generations with matrix units also have the registers for larger tiles.
  Tiling tiling_with_matrix_units;
  MatrixUnitSign matrix_unit_sign;
  /// For drivers that do not report their count.
  int64_t usual_compute_units;
  /// Each subgroup has 128 registers, as wide as a row of its matrices.
  bool has_small_register_files = false;
};

inline constexpr Vendor kVendors[] = {
    {0x1002, "AMD", Tiling::ModestGpu, Tiling::LargeGpu, MatrixUnitSign::MixedSignDotProduct, 32},
    {0x106b, "Apple", Tiling::ModestGpu, Tiling::ModestGpu, MatrixUnitSign::Advertised, 16},
    {0x10de, "NVIDIA", Tiling::LargeGpu, Tiling::LargeGpu, MatrixUnitSign::Advertised, 40},
    {0x13b5, "Arm", Tiling::ModestGpu, Tiling::ModestGpu, MatrixUnitSign::Never, 8},
    {0x5143, "Qualcomm", Tiling::ModestGpu, Tiling::ModestGpu, MatrixUnitSign::Never, 6},
    {0x8086, "Intel", Tiling::ModestGpu, Tiling::ModestGpu, MatrixUnitSign::NoNarrowSubgroups, 16, true},
    {0x10005, "Mesa", Tiling::ModestGpu, Tiling::ModestGpu, MatrixUnitSign::Never, 16},
};

constexpr Vendor vendor_of(uint32_t id) {
  for (const Vendor& vendor : kVendors) {
    if (vendor.id == id) return vendor;
  }
  return {id, "unknown", Tiling::ModestGpu, Tiling::ModestGpu, MatrixUnitSign::Never, 16};
}

}  // namespace pumice::vulkan
