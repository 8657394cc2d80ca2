#include "graph/hazards.h"

namespace pumice::graph {

bool HazardTracker::RangeSet::overlaps(ByteRange range) const {
  const auto next = begin_by_end_.upper_bound(range.begin);
  return range.size() > 0 && next != begin_by_end_.end() && next->second < range.end;
}

void HazardTracker::RangeSet::insert(ByteRange range) {
  if (range.size() == 0) return;
  auto next = begin_by_end_.lower_bound(range.begin);
  if (next != begin_by_end_.end() && next->second <= range.begin && range.end <= next->first) return;
  while (next != begin_by_end_.end() && next->second <= range.end) {
    range = {std::min(range.begin, next->second), std::max(range.end, next->first)};
    next = begin_by_end_.erase(next);
  }
  begin_by_end_.emplace_hint(next, range.end, range.begin);
}

uint64_t BatchHazards::last_conflict(ByteRange range, bool writes) const {
  for (auto batch = batches_.rbegin(); batch != batches_.rend(); ++batch) {
    if (batch->second.conflicts(range, writes)) return batch->first;
  }
  return 0;
}

}  // namespace pumice::graph
