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

void FreeList::replace(ByPlace::iterator entry, const Stretch& stretch) {
  auto sized = by_size_.extract({entry->second, entry->first.first, entry->first.second});
  sized.value() = {stretch.size, stretch.block, stretch.offset};
  by_size_.insert(std::move(sized));
  auto placed = size_by_place_.extract(entry++);
  placed.key() = {stretch.block, stretch.offset};
  placed.mapped() = stretch.size;
  size_by_place_.insert(entry, std::move(placed));
}

std::optional<FreeList::Stretch> FreeList::take(int64_t size) {
  const auto best = by_size_.lower_bound({size, 0, 0});
  if (best == by_size_.end()) return std::nullopt;
  const auto [available, block, offset] = *best;
  const auto entry = size_by_place_.find({block, offset});
  if (available > size) {
    replace(entry, {block, offset + size, available - size});
  } else {
    erase(entry);
  }
  return Stretch{block, offset, size};
}

void FreeList::give(Stretch stretch) {
  const auto [block, offset, size] = stretch;
  const auto after = size_by_place_.lower_bound({block, offset});
  const auto before = after == size_by_place_.begin() ? size_by_place_.end() : std::prev(after);
  const bool joins_after = after != size_by_place_.end() && after->first == std::pair(block, offset + size);
  const bool joins_before =
      before != size_by_place_.end() && before->first == std::pair(block, offset - before->second);
  if (joins_after) stretch.size += after->second;
  if (joins_before) stretch = {block, before->first.second, before->second + stretch.size};

  if (joins_before && joins_after) erase(after);
  if (joins_before || joins_after) {
    replace(joins_before ? before : after, stretch);
  } else {
    insert(stretch);
  }
}

bool FreeList::remove_if_whole(int64_t block, int64_t size) {
  const auto entry = size_by_place_.find({block, 0});
  if (entry == size_by_place_.end() || entry->second != size) return false;
  erase(entry);
  return true;
}

}  // namespace pumice
