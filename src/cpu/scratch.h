#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/platform.h"

namespace pumice::cpu {

/// One thread's memory for the length of a kernel. Each kernel gets the same bytes, so they stay in its
/// caches.
class Scratch {
 public:
  static constexpr int64_t kAlignment = 64;

  /// Not initialised. Throws OutOfMemory.
  std::byte* take(int64_t bytes);
  template <class T>
  std::span<T> take(int64_t count) {
    return {reinterpret_cast<T*>(take(count * static_cast<int64_t>(sizeof(T)))), static_cast<size_t>(count)};
  }
  /// Ends the life of all that was taken.
  void reset();

 private:
  std::vector<Pages> chunks_;
  int64_t used_ = 0;
};

}  // namespace pumice::cpu
