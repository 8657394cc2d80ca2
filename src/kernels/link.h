#pragma once

#include <array>
#include <span>

#include "device/capabilities.h"
#include "kernels/dispatch.h"

namespace pumice::kernels {

/// A whole shader, with the layout of its arguments.
struct Launch {
  /// Each dispatch of it is told here which groups to run: the first, and the one after the last.
  static constexpr size_t kGroupRangeWord = 2;

  struct Patch {
    size_t word;
    int64_t bytes;
    Binding binding;
  };

  std::string source;
  int64_t groups = 0;
  /// The first `pushed_words` are push constants. If more follow, they go in a buffer, aligned to
  /// 8 bytes, whose address goes in the first two words.
  std::vector<uint32_t> words;
  size_t pushed_words = 0;
  std::vector<Patch> patches;
};

/// Folds `groups` into the two axes of a grid.
std::array<uint32_t, 2> grid_for(int64_t groups);

/// One launch that does all of `batch`, whose bodies must be equal.
Launch link(std::span<const Dispatch* const> batch, const device::Capabilities& device);

}  // namespace pumice::kernels
