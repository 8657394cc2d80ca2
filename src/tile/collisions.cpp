#include "tile/loops.h"

namespace pumice::tile {
namespace {

constexpr int kMostBoxesSearched = 1 << 12;

/// Bisects `whole`, earliest variable first, and gives up with true.
bool may_have_point(const std::vector<Range>& whole, std::span<const Constraint> constraints) {
  std::vector<std::vector<Range>> boxes{whole};
  for (int searched = 0; !boxes.empty() && searched < kMostBoxesSearched; ++searched) {
    std::vector<Range> box = std::move(boxes.back());
    boxes.pop_back();
    if (!tighten(box, constraints)) continue;
    const auto open = std::ranges::find_if(box, [](const Range& range) { return range.size() > 1; });
    if (open == box.end()) {
      if (tighten(box, constraints)) return true;
      continue;
    }
    const auto [low, high] = *open;
    const int64_t middle = std::midpoint(low, high);
    for (const Range half : {Range{middle + 1, high}, Range{low, middle}}) {
      *open = half;
      boxes.push_back(box);
    }
  }
  return !boxes.empty();
}

}  // namespace

bool may_collide(const Loops& loops, std::span<const Constraint> constraints) {
  // The variables are the gap between the two points along each loop, and then the first point.
  const size_t rank = loops.sizes.size();
  std::vector<Affine> first;
  std::vector<Affine> second;
  std::vector<Constraint> both;
  std::vector<Range> box;
  for (size_t loop = 0; loop < rank; ++loop) {
    const int64_t size = loops.sizes[static_cast<int64_t>(loop)];
    first.push_back(Affine::variable(rank + loop));
    second.push_back(Affine::variable(loop).add(first.back()));
    both.push_back({second.back(), size});
    box.push_back(std::cmp_less(loop, loops.kept) ? Range{} : Range{1 - size, size - 1});
  }
  for (const Range& range : box_of(loops.sizes)) box.push_back(range);
  for (const auto& [value, extent] : constraints) {
    both.push_back({value.substitute(first), extent});
    both.push_back({value.substitute(second), extent});
    // This follows from the other two, but rules a gap out without a visit to each point.
    both.push_back({{value.weights, extent - 1}, 2 * extent - 1});
  }

  // By symmetry, the first gap that is not zero is positive.
  for (size_t loop = loops.kept; loop < rank; ++loop) {
    box[loop].low = 1;
    if (may_have_point(box, both)) return true;
    box[loop] = {};
  }
  return false;
}

}  // namespace pumice::tile
