#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace pumice::vulkan {

/// The most that Vulkan promises.
inline constexpr size_t kPushConstantWords = 32;

/// What it takes to run a shader: its workgroups, and its arguments.
struct Launch {
  /// Each dispatch of it is told here which groups to run: the first, and the one after the last.
  static constexpr size_t kGroupRangeWord = 2;

  /// A place in `words` that is filled in at each run.
  struct Patch {
    enum class Source : uint8_t { Use, Scalar, FaultFlag };
    size_t word;
    size_t bytes;
    Source source;
    size_t index;
  };

  int64_t groups = 0;
  /// The first `pushed_words` are push constants. If more follow, they go in a buffer, aligned to
  /// 8 bytes, whose address goes in the first two words.
  std::vector<uint32_t> words;
  size_t pushed_words = 0;
  /// In the order of their words.
  std::vector<Patch> patches;
};

/// Folds `groups` into the two axes of a grid.
std::array<uint32_t, 2> grid_for(int64_t groups);

}  // namespace pumice::vulkan
