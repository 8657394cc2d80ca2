#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pumice::device {

/// In order of preference.
enum class Kind : uint8_t { Discrete, Integrated, Other, Software };

/// Which rows of the tile table suit a device.
enum class Tiling : uint8_t { Software, ModestGpu, LargeGpu };

/// The product that a subgroup can do as one operation: (m, k) times (k, n), summed in float32.
struct MatrixShape {
  int64_t m;
  int64_t n;
  int64_t k;
};

/// All that the layers above know of a device.
struct Capabilities {
  std::string name;
  Kind kind = Kind::Other;
  Tiling tiling = Tiling::ModestGpu;
  int64_t compute_units = 1;
  int64_t memory_bytes = 0;
  int64_t max_allocation_bytes = 0;
  int64_t shared_memory_bytes = 0;
  int64_t max_group_threads = 0;
  /// The host can map all of the device's memory, so copies need no staging.
  bool unified_memory = false;
  bool storage_8bit = false;
  bool storage_16bit = false;
  bool float64 = false;
  /// Whether a shader can ask that NaN, infinity and signed zero be kept.
  bool keeps_nan = false;
  int64_t subgroup_size = 1;
  /// Cooperative matrices. Some drivers only emulate them, so they are used by default only if `fast`.
  std::optional<MatrixShape> float16_matrix;
  std::optional<MatrixShape> bfloat16_matrix;
  bool fast_matrix_units = false;
};

constexpr std::string_view name_of(Kind kind) {
  constexpr std::string_view kNames[] = {"discrete", "integrated", "other", "software"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace pumice::device
