#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "base/dims.h"
#include "tile/source_error.h"

namespace pumice::tile {

// The limits, which docs/tile.md states.
inline constexpr size_t kLongestSource = 1 << 20;
inline constexpr int kDeepestNesting = 128;
inline constexpr size_t kMostOperations = 1 << 14;
inline constexpr size_t kHighestRank = Dims::kCapacity;
inline constexpr size_t kMostIndices = 24;
inline constexpr size_t kMostConstraints = 64;
/// Constants are folded in doubles, which hold integers exactly up to here.
inline constexpr int64_t kLargestInteger = (int64_t{1} << 53) - 1;

/// A byte's position in a Source.
using Location = size_t;

class Source {
 public:
  /// Drops a byte-order mark. Throws SourceError if the text is too long.
  explicit Source(std::string_view text);

  std::string_view text() const { return text_; }
  size_t line_of(Location location) const;

  template <class... Args>
  [[noreturn]] void fail(Location location, fmt::format_string<Args...> cause, Args&&... args) const {
    throw SourceError(describe(location, fmt::format(cause, std::forward<Args>(args)...)));
  }

  template <class... Args>
  void require(bool condition, Location location, fmt::format_string<Args...> cause, Args&&... args) const {
    if (!condition) fail(location, cause, std::forward<Args>(args)...);
  }

 private:
  std::string describe(Location location, std::string_view cause) const;

  std::string text_;
};

}  // namespace pumice::tile
