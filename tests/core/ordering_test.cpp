#include "graph/ordering.h"

#include "graph/arena.h"
#include "graph/hazards.h"
#include "helpers.h"

namespace pumice::tests {
namespace {

using graph::Task;
using graph::Touch;

constexpr int kBytes = 64;

Touch random_touch(Random& random, const graph::Storage& storage) {
  const int begin = random.below(kBytes - 8);
  return {&storage, {begin, begin + 1 + random.below(8)}, random.one_in(3)};
}

bool race(const Touch& a, const Touch& b) {
  const bool share_a_byte = std::max(a.range.begin, b.range.begin) < std::min(a.range.end, b.range.end);
  return a.storage == b.storage && share_a_byte && (a.writes || b.writes);
}

TEST(Batching, MergesIndependentTasksOfOneKind) {
  const graph::Storage storage(kBytes);
  const auto write = [&](std::optional<size_t> kind, int64_t at) {
    return Task{kind, {{&storage, {at, at + 4}, true}}};
  };
  const std::vector<Task> tasks{write(1, 0),   write(2, 4), write(1, 8), write({}, 12),
                                write({}, 16), write(2, 0), write(1, 4)};
  const std::vector<std::vector<size_t>> groups{{0, 2}, {1, 5}, {3}, {4}, {6}};
  EXPECT_EQ(graph::batch(tasks), groups);
}

TEST(Ordering, BatchesAndStagesRunEachTaskOnceAndConflictingTasksInOrder) {
  const graph::Storage storages[]{graph::Storage(kBytes), graph::Storage(kBytes)};
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(::testing::Message() << "seed " << seed);
    Random random(seed);
    std::vector<Task> tasks(20);
    for (Task& task : tasks) {
      if (!random.one_in(5)) task.kind = random.below(3);
      task.touches = {random_touch(random, storages[0]), random_touch(random, storages[random.below(2)])};
    }

    std::map<size_t, size_t> group_of;
    const bool batching = seed % 2 == 0;
    const auto groups = batching ? graph::batch(tasks) : graph::stage(tasks, random.below(8));
    for (size_t group = 0; group < groups.size(); ++group) {
      for (const size_t task : groups[group]) {
        ASSERT_TRUE(group_of.emplace(task, group).second);
        if (!batching) continue;
        ASSERT_EQ(tasks[task].kind, tasks[groups[group][0]].kind);
        ASSERT_TRUE(tasks[task].kind || groups[group].size() == 1);
      }
    }
    ASSERT_EQ(group_of.size(), tasks.size());
    for (size_t later = 0; later < tasks.size(); ++later) {
      for (size_t earlier = 0; earlier < later; ++earlier) {
        const std::vector<Touch>& touches = tasks[earlier].touches;
        if (std::ranges::find_first_of(touches, tasks[later].touches, race) == touches.end()) continue;
        ASSERT_LT(group_of[earlier], group_of[later]);
      }
    }
  }
}

TEST(Staging, RunsTasksEarlyOnlyWhileTheirNewMemoryIsAffordable) {
  const graph::Storage chain(kBytes);
  const graph::Storage fresh[]{graph::Storage(kBytes), graph::Storage(kBytes)};
  const Task link{{}, {{&chain, {0, 4}, true}}};
  const auto fill = [&](int index) { return Task{{}, {{&fresh[index], {0, kBytes}, true}}}; };
  const std::vector<std::vector<size_t>> stages{{0, 3}, {1}, {2, 4}};
  EXPECT_EQ(graph::stage(std::vector{link, link, link, fill(0), fill(1)}, kBytes), stages);
}

TEST(Arena, LifetimesShareBytesOnlyIfTheyShareNoStage) {
  Random random(1);
  std::vector<graph::Lifetime> lifetimes;
  int64_t total = 0;
  for (size_t stage = 0; stage < 100; stage += random.below(2)) {
    total +=
        lifetimes.emplace_back(graph::Lifetime{1 + random.below(100), stage, stage + random.below(4)}).bytes;
  }
  const graph::Arena arena = graph::plan_arena(lifetimes);
  const auto bytes_of = [&](size_t index) {
    return graph::ByteRange{arena.offsets[index], arena.offsets[index] + lifetimes[index].bytes};
  };
  for (size_t later = 0; later < lifetimes.size(); ++later) {
    ASSERT_LE(bytes_of(later).end, arena.bytes);
    for (size_t earlier = 0; earlier < later; ++earlier) {
      if (lifetimes[earlier].last_stage < lifetimes[later].first_stage) continue;
      ASSERT_FALSE(bytes_of(earlier).overlaps(bytes_of(later)));
    }
  }
  EXPECT_LT(arena.bytes, total / 5);
}

TEST(HazardTracker, AsksForABarrierExactlyWhenReorderingWouldShow) {
  // What each byte holds in the end, then what each access saw, if they run in this order.
  const auto outcome = [](const std::vector<Touch>& touches, const std::vector<int>& order) {
    std::vector<std::string> seen(touches.size() + 1);
    std::string& memory = seen[0].assign(kBytes, '\0');
    for (const int index : order) {
      const auto [begin, end] = touches[index].range;
      if (touches[index].writes) {
        std::fill(memory.begin() + begin, memory.begin() + end, index + 1);
      } else {
        seen[index + 1] = memory.substr(begin, end - begin);
      }
    }
    return seen;
  };

  const graph::Storage storage(kBytes);
  Random random(1);
  graph::HazardTracker tracker;
  std::vector<Touch> unfenced;
  for (int step = 0; step < 3000; ++step) {
    const Touch touch = random_touch(random, storage);
    unfenced.push_back(touch);
    std::vector<int> order(unfenced.size());
    std::iota(order.begin(), order.end(), 0);
    const auto expected = outcome(unfenced, order);

    if (tracker.conflicts(touch.range, touch.writes)) {
      std::rotate(order.begin(), order.end() - 1, order.end());
      ASSERT_NE(outcome(unfenced, order), expected) << "a needless barrier at step " << step;
      tracker.note_barrier();
      unfenced = {touch};
    } else {
      std::ranges::reverse(order);
      ASSERT_EQ(outcome(unfenced, order), expected) << "a missing barrier at step " << step;
    }
    tracker.note(touch.range, touch.writes);
  }
}

}  // namespace
}  // namespace pumice::tests
