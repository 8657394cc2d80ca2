#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace pumice::cpu::simd {

/// Memory that will soon be needed. Microkernels fetch it into the second-level cache a line at a time between
/// multiplications, because a burst would fill the processor's queue of misses, and stall it.
class Fetcher {
 public:
  static constexpr int64_t kLine = 64;

  /// Adds `count` runs of `bytes` each, ahead of those that it has. It is only a hint, so any address will do.
  void add(intptr_t address, int64_t bytes, int64_t count = 1, int64_t pitch = 0) {
    if (size_ == stack_.size() || bytes <= 0 || count <= 0) return;
    const int64_t lead = address % kLine;
    stack_[size_++] = {address - lead, bytes + lead, count, pitch};
  }
  void add(const void* address, int64_t bytes) { add(reinterpret_cast<intptr_t>(address), bytes); }
  void clear() { size_ = 0; }
  bool empty() const { return size_ == 0; }

  /// The first of up to `most` neighbouring lines, and their number.
  std::pair<intptr_t, int64_t> take(int64_t most) {
    Runs& runs = stack_[size_ - 1];
    const intptr_t first = runs.address + runs.done;
    const int64_t lines = std::min(most, (runs.bytes - runs.done + kLine - 1) / kLine);
    if (runs.done += lines * kLine; runs.done >= runs.bytes) {
      runs.done = 0;
      runs.address += runs.pitch;
      if (--runs.count == 0) --size_;
    }
    return {first, lines};
  }

  static void fetch([[maybe_unused]] intptr_t line) {
#ifdef __GNUC__
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);  // NOLINT(performance-no-int-to-ptr)
#endif
  }

 private:
  struct Runs {
    intptr_t address;
    int64_t bytes;
    int64_t count;
    int64_t pitch;
    int64_t done = 0;
  };

  std::array<Runs, 32> stack_;
  size_t size_ = 0;
};

}  // namespace pumice::cpu::simd
