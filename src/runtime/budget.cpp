#include "runtime/budget.h"

#include "backend/allocator.h"
#include "base/check.h"
#include "base/settings.h"
#include "base/text.h"

namespace pumice::runtime {

Budget Budget::of(const backend::Capabilities& device, std::optional<int64_t> limit) {
  const int64_t own = backend::with_headroom(device.free_memory_bytes);
  const int64_t all = own + backend::with_headroom(device.free_host_bytes);
  const int64_t reachable = device.unified_memory ? all : own;
  const int64_t resident =
      round_down(std::min(reachable, limit.value_or(INT64_MAX)), backend::Allocator::kAlignment);
  if (device.unified_memory && limit.value_or(INT64_MAX) >= all) return {resident, resident, false};
  // A storage is in both places while it moves, and gaps go unused, so only half of the device counts.
  const int64_t host = all - (device.unified_memory ? resident : own);
  return {resident, std::max(resident, host + resident / 2), true};
}

void require_one_tensor_fits(const backend::Capabilities& device, const Budget& budget, int64_t bytes) {
  const int64_t largest = std::min(device.max_allocation_bytes, budget.device);
  if (bytes <= largest) return;
  fail<OutOfMemory>(
      "{} is out of memory: it cannot hold {} in one tensor, because its limit is {}{}", device.name,
      format_bytes(bytes), format_bytes(largest),
      settings().memory_limit && largest == budget.device ? ", by the setting PUMICE_MEMORY_LIMIT" : "");
}

}  // namespace pumice::runtime
