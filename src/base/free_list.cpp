#include "base/free_list.h"

namespace pumice {

void FreeList::insert(const Stretch& stretch) {
  size_by_place_[{stretch.block, stretch.offset}] = stretch.size;
  by_size_.emplace(stretch.size, stretch.block, stretch.offset);
}

void FreeList::erase(ByPlace::iterator entry) {
  by_size_.erase({entry->second, entry->first.first, entry->first.second});
  size_by_place_.erase(entry);
}

std::optional<FreeList::Stretch> FreeList::take(int64_t size) {
  const auto best = by_size_.lower_bound({size, 0, 0});
  if (best == by_size_.end()) return std::nullopt;
  const auto [available, block, offset] = *best;
  erase(size_by_place_.find({block, offset}));
  if (available > size) insert({block, offset + size, available - size});
  return Stretch{block, offset, size};
}

void FreeList::give(Stretch stretch) {
  if (const auto after = size_by_place_.find({stretch.block, stretch.offset + stretch.size});
      after != size_by_place_.end()) {
    stretch.size += after->second;
    erase(after);
  }
  if (auto before = size_by_place_.lower_bound({stretch.block, stretch.offset});
      before != size_by_place_.begin()) {
    const auto [block, offset] = (--before)->first;
    if (block == stretch.block && offset + before->second == stretch.offset) {
      stretch = {block, offset, before->second + stretch.size};
      erase(before);
    }
  }
  insert(stretch);
}

bool FreeList::remove_if_whole(int64_t block, int64_t size) {
  const auto entry = size_by_place_.find({block, 0});
  if (entry == size_by_place_.end() || entry->second != size) return false;
  erase(entry);
  return true;
}

}  // namespace pumice
