#pragma once

#include <optional>

#include "graph/node.h"
#include "kernels/dispatch.h"
#include "kernels/target.h"

namespace pumice::runtime {

/// How much memory a stream's storages may take.
struct Budget {
  /// The most that may be on the device at once, and so the most that one kernel may use.
  int64_t device;
  /// The most in all, with what is evicted to the host.
  int64_t total;
  /// False if the device already has all the memory that there is.
  bool evicts;

  static Budget of(const device::Capabilities& device, std::optional<int64_t> limit);
};

/// What its storages take on the device.
int64_t footprint_of(const kernels::Dispatch& dispatch);

/// What `node` takes on the device, with its scratch and the storages of `guest`, if that is more
/// than `room`.
std::optional<int64_t> excessive_need(int64_t room, const kernels::Target& target, const graph::Node& node,
                                      const graph::Node* guest = nullptr);

}  // namespace pumice::runtime
