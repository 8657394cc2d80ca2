#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace pumice {

/// A 128-bit hash: wide enough to stand for its input as a cache key.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  static Digest of(std::string_view bytes);
  std::string hex() const;
  bool operator==(const Digest&) const = default;
};

}  // namespace pumice

template <>
struct std::hash<pumice::Digest> {
  size_t operator()(const pumice::Digest& digest) const noexcept { return digest.low; }
};
