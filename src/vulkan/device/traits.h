#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "backend/capabilities.h"

namespace pumice::vulkan {

using backend::Kind;

/// Which rows of the tile table suit a device.
enum class Tiling : uint8_t { Software, ModestGpu, LargeGpu };

/// The product that a subgroup can do as one operation: (m, k) times (k, n), summed in 32 bits.
struct MatrixShape {
  int64_t m;
  int64_t n;
  int64_t k;
};

/// Some of the widths 16, 32 and 64, each of which is its own bit.
using FloatWidths = uint32_t;

/// All that the kernels know of a device. The fields that backend::Capabilities also has mean the same.
struct Traits {
  std::string name;
  Kind kind = Kind::Other;
  Tiling tiling = Tiling::ModestGpu;
  int64_t compute_units = 1;
  int64_t memory_bytes = 0;
  int64_t free_memory_bytes = 0;
  int64_t free_host_bytes = 0;
  int64_t max_allocation_bytes = 0;
  int64_t shared_memory_bytes = 0;
  int64_t max_group_threads = 0;
  bool unified_memory = false;
  bool storage_8bit = false;
  bool storage_16bit = false;
  bool float64 = false;
  /// For which a shader asks that NaN, infinity and signed zero be kept. Unasked, a driver may assume that
  /// there are none.
  FloatWidths keeps_nan = 0;
  /// For which a shader asks for rounding to nearest even. Unasked, a driver may round towards zero.
  FloatWidths rounds_to_even = 0;
  /// For which a shader asks that subnormals be kept. Float32 is never one, as that slows some GPUs.
  FloatWidths keeps_subnormals = 0;
  /// Whether shaders have the float16 type, and its conversions then give IEEE's result for every value.
  bool converts_float16 = false;
  /// Whether its own division and square root are rounded correctly, as no GPU's are.
  bool divides_exactly = false;
  /// MoltenVK makes each precise sum or product, and `umulExtended`, a call that is never inlined. Its
  /// product also loses the sign of a zero.
  bool has_slow_helpers = false;
  /// Emulation's switches, which make kernels compute as badly as the card would.
  bool imitates_rough_division = false;
  bool imitates_unfused_fma = false;
  /// The driver silently ends all of a thread's loops once they have turned 65,535 times between them.
  bool cuts_loops = false;
  /// Of the kernels that use matrix units.
  int64_t subgroup_size = 1;
  /// Their pipelines must ask for that size, as it is not the driver's usual one.
  bool asks_for_subgroup_size = false;
  /// The most of them in a workgroup.
  int64_t most_subgroups = 64;
  /// The sums that a thread has registers for, beside matrices or beside the cursors of a sliding window.
  int64_t sums_in_a_lane = 64;
  /// Cooperative matrices. Some drivers only emulate them, so they are used by default only if `fast`.
  std::optional<MatrixShape> float16_matrix;
  std::optional<MatrixShape> bfloat16_matrix;
  std::optional<MatrixShape> int8_matrix;
  bool fast_matrix_units = false;
  /// Matrices that a whole workgroup holds, from VK_NV_cooperative_matrix2.
  bool float16_workgroups = false;
  bool bfloat16_workgroups = false;
  /// The software driver has their operations for a subgroup only. So that attention's kernel for them can be
  /// tested, one subgroup then stands for the workgroup.
  bool imitates_workgroups = false;
  /// Whether one instruction adds the dot product of two pairs of float16s to a float32.
  bool float16_pairs = false;
  /// Under emulation, plain GLSL stands in for that instruction and for the matrix units.
  bool imitates_instructions = false;
};

/// What attention's staged kernel needs of a device.
inline constexpr int64_t kAttentionThreads = 256;
inline constexpr int64_t kAttentionSharedBytes = 26 << 10;

/// `Traits::sums_in_a_lane` on Intel's GPUs.
inline constexpr int64_t kSumsInASmallLane = 16;
constexpr bool has_few_registers(const Traits& device) { return device.sums_in_a_lane <= kSumsInASmallLane; }

/// What the kernels with workgroup matrices need of a device. All their sides are multiples of the granule.
inline constexpr int64_t kWorkgroupThreads = 256;
inline constexpr int64_t kWorkgroupGranule = 32;
inline constexpr int64_t kLongestWorkgroupSide = 256;
inline constexpr int64_t kWorkgroupSharedBytes = 20 << 10;
/// The widest head under `Traits::imitates_workgroups`.
inline constexpr int64_t kImitatedHead = 16;

/// The storages that a node's dispatches make for themselves hold less than this.
inline constexpr int64_t kMostScratchBytes = 256 << 20;

/// The multiply-adds that one submit may hold: 4 to 15 ms at a GPU's peak, where watchdogs allow from 0.6 to
/// 2 s. Small GPUs fall furthest short of their peak, and some drivers do not say how small they are.
constexpr int64_t most_work_in_a_submit(const Traits& device) {
  const bool is_small_gpu = device.tiling != Tiling::Software && device.compute_units < 24;
  return device.compute_units << (is_small_gpu ? 28 : 30);
}

/// What the layers above the back end are told.
backend::Capabilities capabilities_of(const Traits& device);

}  // namespace pumice::vulkan
