#pragma once

#include <optional>

#include "backend/capabilities.h"

namespace pumice::runtime {

/// How much memory a stream's storages may take.
struct Budget {
  /// The most that may be on the device at once, and so the most that one kernel may use.
  int64_t device;
  /// The most in all, with what is evicted to the host.
  int64_t total;
  /// False if the device already has all the memory that there is.
  bool evicts;

  static Budget of(const backend::Capabilities& device, std::optional<int64_t> limit);
};

/// Throws OutOfMemory if no storage can be this large.
void require_one_tensor_fits(const backend::Capabilities& device, const Budget& budget, int64_t bytes);

}  // namespace pumice::runtime
