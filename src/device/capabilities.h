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
  /// The device's own heap: a card's memory, or what is set aside for an integrated GPU.
  int64_t memory_bytes = 0;
  /// What the driver says that this process may use of that, and of the host's heap if there is one besides.
  int64_t free_memory_bytes = 0;
  int64_t free_host_bytes = 0;
  int64_t max_allocation_bytes = 0;
  int64_t shared_memory_bytes = 0;
  int64_t max_group_threads = 0;
  /// Kernels run as well from the host's memory, so copies need no staging.
  bool unified_memory = false;
  bool storage_8bit = false;
  bool storage_16bit = false;
  bool float64 = false;
  /// Whether a shader can ask that NaN, infinity and signed zero be kept.
  bool keeps_nan = false;
  /// Whether a shader can ask for rounding to nearest even.
  bool rounds_to_even = false;
  /// The driver silently ends all of a thread's loops once they have turned 65,535 times between them.
  bool cuts_loops = false;
  int64_t subgroup_size = 1;
  /// Cooperative matrices. Some drivers only emulate them, so they are used by default only if `fast`.
  std::optional<MatrixShape> float16_matrix;
  std::optional<MatrixShape> bfloat16_matrix;
  bool fast_matrix_units = false;
};

/// What tensors may take of a heap's free bytes. The rest is for the driver, staging and the desktop.
constexpr int64_t with_headroom(int64_t free_bytes) { return free_bytes - free_bytes / 16; }

/// The multiply-adds that one submit may hold: 4 to 15 ms at a GPU's peak, where watchdogs allow from 0.6 to
/// 2 s. Small GPUs fall furthest short of their peak, and some drivers do not say how small they are.
constexpr int64_t most_work_in_a_submit(const Capabilities& device) {
  const bool is_small_gpu = device.tiling != Tiling::Software && device.compute_units < 24;
  return device.compute_units << (is_small_gpu ? 28 : 30);
}

constexpr std::string_view name_of(Kind kind) {
  constexpr std::string_view kNames[] = {"discrete", "integrated", "other", "software"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace pumice::device
