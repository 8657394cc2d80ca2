#include "runtime/budget.h"

#include "device/allocator.h"
#include "kernels/families.h"

namespace pumice::runtime {
namespace {

/// Counts each storage once.
class Footprint {
 public:
  void add(const graph::Node& node) {
    node.for_each_access([&](const graph::Access& access) { add(access.view.storage); });
  }
  void add(const kernels::Dispatch& dispatch) {
    for (const kernels::Use& use : dispatch.uses) add(use.storage);
  }
  int64_t bytes() const { return bytes_; }

 private:
  void add(const graph::StorageRef& storage) {
    if (std::ranges::find(counted_, storage.get()) != counted_.end()) return;
    counted_.push_back(storage.get());
    bytes_ += device::Allocator::footprint(storage->bytes);
  }

  std::vector<const graph::Storage*> counted_;
  int64_t bytes_ = 0;
};

}  // namespace

Budget Budget::of(const device::Capabilities& device, std::optional<int64_t> limit) {
  const int64_t own = device::with_headroom(device.free_memory_bytes);
  const int64_t all = own + device::with_headroom(device.free_host_bytes);
  const int64_t reachable = device.unified_memory ? all : own;
  const int64_t resident =
      round_down(std::min(reachable, limit.value_or(INT64_MAX)), device::Allocator::kAlignment);
  if (device.unified_memory && limit.value_or(INT64_MAX) >= all) return {resident, resident, false};
  // A storage is in both places while it moves, and gaps go unused, so only half of the device counts.
  const int64_t host = all - (device.unified_memory ? resident : own);
  return {resident, std::max(resident, host + resident / 2), true};
}

int64_t footprint_of(const kernels::Dispatch& dispatch) {
  Footprint footprint;
  footprint.add(dispatch);
  return footprint.bytes();
}

std::optional<int64_t> excessive_need(int64_t room, const kernels::Target& target, const graph::Node& node,
                                      const graph::Node* guest) {
  Footprint footprint;
  footprint.add(node);
  if (guest != nullptr) footprint.add(*guest);
  // Finding the scratch means writing the kernels.
  const bool has_scratch = node.is<graph::Matmul>() || node.is<graph::Reduce>();
  if (has_scratch && footprint.bytes() + kernels::kMostScratchBytes > room) {
    for (const kernels::Dispatch& dispatch : kernels::lower(node, target)) footprint.add(dispatch);
  }
  return footprint.bytes() > room ? std::optional(footprint.bytes()) : std::nullopt;
}

}  // namespace pumice::runtime
