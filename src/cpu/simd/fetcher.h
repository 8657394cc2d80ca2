#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace pumice::cpu::simd {

/// Memory that will soon be needed. Microkernels fetch it into the second-level cache a line at a time,
/// spread evenly among their multiplications: a burst would fill the processor's queue of misses, and stall
/// it.
class Fetcher {
 public:
  static constexpr int64_t kLine = 64;

  struct Repeat {
    int64_t count = 1;
    int64_t pitch = 0;
  };

  /// Adds runs of `bytes` each, ahead of those that it has. It is only a hint, so any address will do.
  void add(intptr_t address, int64_t bytes, Repeat inner, Repeat outer) {
    if (size_ == stack_.size() || bytes <= 0 || inner.count <= 0) return;
    const int64_t lead = address % kLine;
    const int64_t lines = (bytes + lead + kLine - 1) / kLine;
    stack_[size_++] = {address - lead, lines, inner, outer};
    lines_ += lines * inner.count * outer.count;
  }
  void add(intptr_t address, int64_t bytes) { add(address, bytes, {1, 0}, {1, 0}); }
  void clear() {
    size_ = 0;
    lines_ = deferred_ = 0;
  }

  int64_t lines() const { return lines_; }
  /// Leaves the last `lines` for later, to be fetched only once this has been called again with fewer.
  void defer(int64_t lines) { deferred_ = lines; }
  int64_t lines_due() const { return lines_ - deferred_; }

  /// The first of up to `most` neighbouring lines, and their number.
  std::pair<intptr_t, int64_t> take(int64_t most) {
    Runs& runs = stack_[size_ - 1];
    const intptr_t first = runs.address + runs.run * runs.inner.pitch + runs.line * kLine;
    const int64_t count = std::min(most, runs.lines - runs.line);
    lines_ -= count;
    if (runs.line += count; runs.line < runs.lines) return {first, count};
    runs.line = 0;
    if (++runs.run < runs.inner.count) return {first, count};
    runs.run = 0;
    runs.address += runs.outer.pitch;
    if (--runs.outer.count == 0) --size_;
    return {first, count};
  }

  struct Turns {
    intptr_t address;
    int64_t bytes_each;
    int64_t count;
  };

  /// What up to `most` turns of a loop fetch, at 2 to the power of `bits` bytes each. With nothing due they
  /// stay on `idle`, so that the loop needs no branch.
  Turns take_turns(int64_t most, int bits, const void* idle) {
    const int64_t lines = (most << bits) / kLine;
    if (lines == 0 || lines_due() <= 0) return {reinterpret_cast<intptr_t>(idle), 0, most};
    const auto [address, count] = take(lines);
    return {address, int64_t{1} << bits, ((count * kLine - 1) >> bits) + 1};
  }

  static void fetch([[maybe_unused]] intptr_t line) {
#ifdef __GNUC__
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);  // NOLINT(performance-no-int-to-ptr)
#endif
  }

 private:
  struct Runs {
    intptr_t address;
    int64_t lines;
    Repeat inner;
    Repeat outer;
    /// How far it has got.
    int64_t line = 0;
    int64_t run = 0;
  };

  std::array<Runs, 32> stack_;
  size_t size_ = 0;
  int64_t lines_ = 0;
  int64_t deferred_ = 0;
};

}  // namespace pumice::cpu::simd
