#include "vulkan/device/traits.h"

namespace pumice::vulkan {

backend::Capabilities capabilities_of(const Traits& device) {
  // On GPUs it was not measured to pay at any size.
  constexpr backend::WinogradThreshold kSoftwareWinograd{.channels = 128, .pixels = 384};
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
      .writes_narrow_elements_whole = device.storage_8bit && device.storage_16bit,
      .attention = device.max_group_threads >= kAttentionThreads &&
                   device.shared_memory_bytes >= kAttentionSharedBytes,
      .winograd = device.tiling == Tiling::Software ? std::optional(kSoftwareWinograd) : std::nullopt,
      .index_bits = 31,
      // A submit holds more than its share of products on matrix units, and the queue cuts any other window.
      .most_window_work = 2 * most_work_in_a_submit(device),
      .most_work_in_a_submit = most_work_in_a_submit(device),
  };
}

}  // namespace pumice::vulkan
