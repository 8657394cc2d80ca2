#include "graph/history.h"

#include "helpers.h"

namespace pumice::tests {
namespace {

using graph::Touch;

TEST(History, FindsWhatASearchOfEveryTouchWould) {
  const graph::Storage storages[]{graph::Storage(64), graph::Storage(64)};
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(::testing::Message() << "seed " << seed);
    Random random(seed);
    std::vector<Touch> touches(1 + random.below(40));
    for (Touch& touch : touches) {
      const int begin = random.below(32);
      touch = {
          &storages[random.below(2)], {begin, begin + 1 + random.below(1 + seed % 32)}, random.one_in(3)};
    }

    graph::History history(touches);
    std::vector<size_t> times;
    for (const Touch& touch : touches) {
      const size_t end = random.below(30);
      std::optional<size_t> expected;
      for (size_t earlier = 0; earlier < times.size(); ++earlier) {
        const Touch& other = touches[earlier];
        const bool races = other.storage == touch.storage && (other.writes || touch.writes) &&
                           other.range.overlaps(touch.range);
        if (races && times[earlier] < end) expected = std::max(expected.value_or(0), times[earlier]);
      }
      ASSERT_EQ(history.last_conflict(touch, end), expected);
      history.note(touch, times.emplace_back(random.below(20)));
    }
  }
}

}  // namespace
}  // namespace pumice::tests
