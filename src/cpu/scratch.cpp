#include "cpu/scratch.h"

#include <utility>

#include "base/dims.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace pumice::cpu {
namespace {

constexpr int64_t kChunk = 4 << 20;
/// A kernel that needs more runs long enough to pay for new pages.
constexpr int64_t kMostKept = 64 << 20;

}  // namespace

std::byte* Scratch::take(int64_t bytes) {
  // The gap lets a sanitizer see an overrun, and keeps equal buffers out of the same sets of the cache.
  const int64_t size = round_up(bytes, kAlignment) + kAlignment;
  if (chunks_.empty() || used_ + size > chunks_.back().size()) {
    const int64_t doubled = chunks_.empty() ? 0 : 2 * chunks_.back().size();
    chunks_.emplace_back(round_up(std::max(size, doubled), kChunk));
    ASAN_POISON_MEMORY_REGION(chunks_.back().data(), chunks_.back().size());
    used_ = 0;
  }
  std::byte* const taken = chunks_.back().data() + std::exchange(used_, used_ + size);
  ASAN_UNPOISON_MEMORY_REGION(taken, bytes);
  return taken;
}

void Scratch::reset() {
  if (chunks_.empty() || chunks_.back().size() > kMostKept) return chunks_.clear();
  chunks_.erase(chunks_.begin(), chunks_.end() - 1);
  ASAN_POISON_MEMORY_REGION(chunks_.back().data(), used_);
  used_ = 0;
}

}  // namespace pumice::cpu
