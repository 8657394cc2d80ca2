#pragma once

#include <cstdint>

namespace pumice::backend {

/// What memory is for, which decides its heap and when it may be reused.
enum class Purpose : uint8_t {
  /// For kernels. Reused at once, because the queue orders its users.
  Compute,
  /// Likewise, but never evicted, because recorded commands hold its address.
  Pinned,
  /// Holds what was evicted from Compute memory. The host only reads it, so it too is reused at once.
  Spill,
  /// Written by the host, so reused only when the device has finished with it.
  Upload,
  /// Read by the host.
  Readback,
  /// Like Upload, but a kernel's every thread reads it, so it is on the card if the host can reach that.
  Arguments,
  /// A few words that both sides read and write, each seeing the other's with no `Block::refresh`.
  Flags,
};

}  // namespace pumice::backend
