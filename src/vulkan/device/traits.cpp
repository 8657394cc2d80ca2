#include "vulkan/device/traits.h"

namespace pumice::vulkan {
namespace {

/// docs/performance.md says where these come from.
backend::MappedWinograd winograd_on(const Traits& device) {
  // The larger tile's kernels take it too long to compile.
  if (device.tiling == Tiling::Software) return {.element_cost = 22, .largest_tile = 2};
  // The generations with matrix units also doubled their float32 lanes, and an integrated GPU's memory is
  // slow.
  return {.element_cost = device.fast_matrix_units || device.unified_memory ? 96 : 48,
          .kernel_cost = device.compute_units << 19,
          .piece_elements = 1 << 22,
          .largest_tile = 4};
}

}  // namespace

backend::Capabilities capabilities_of(const Traits& device) {
  return {
      .name = device.name,
      .kind = device.kind,
      .compute_units = device.compute_units,
      .memory_bytes = device.memory_bytes,
      .free_memory_bytes = device.free_memory_bytes,
      .free_host_bytes = device.free_host_bytes,
      .max_allocation_bytes = device.max_allocation_bytes,
      .unified_memory = device.unified_memory,
      .most_scratch_bytes = kMostScratchBytes,
      .float64 = device.float64,
      .favours_float16 =
          device.fast_matrix_units ? device.float16_matrix && !device.bfloat16_matrix : device.float16_pairs,
      .writes_narrow_elements_whole = device.storage_8bit && device.storage_16bit,
      .attention = device.max_group_threads >= kAttentionThreads &&
                   device.shared_memory_bytes >= kAttentionSharedBytes,
      // The rest is for the roots of unity, and for padding.
      .fourier_bytes = std::min<int64_t>(device.shared_memory_bytes / 2, 32 << 10),
      .mapped_winograd = winograd_on(device),
      .index_bits = 31,
      // A submit holds more than its share of products on matrix units, and the queue cuts any other window.
      .most_window_work = 2 * most_work_in_a_submit(device),
      .most_work_in_a_submit = most_work_in_a_submit(device),
      // A large tile loads an element once for 128 uses. Two loads of a float32 move less than its cast does.
      .most_uses_to_narrow = device.tiling == Tiling::Software ? 64 : 256,
      .most_uses_to_widen = 256,
  };
}

}  // namespace pumice::vulkan
