#pragma once

#include <array>
#include <span>

#include "device/capabilities.h"
#include "kernels/dispatch.h"

namespace pumice::kernels {

/// A whole shader, with its grid and the layout of its arguments.
struct Launch {
  struct Patch {
    size_t word;
    int64_t bytes;
    Binding binding;
  };

  std::string source;
  std::array<uint32_t, 2> grid{};
  /// The first `pushed_words` are push constants. If more follow, they go in a buffer, aligned to
  /// 8 bytes, whose address goes in the first two words.
  std::vector<uint32_t> words;
  size_t pushed_words = 0;
  std::vector<Patch> patches;
};

/// One launch that does all of `batch`, whose bodies must be equal.
Launch link(std::span<const Dispatch* const> batch, const device::Capabilities& device);

}  // namespace pumice::kernels
