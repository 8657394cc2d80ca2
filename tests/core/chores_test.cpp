#include "base/chores.h"

#include <latch>

#include "base/interruption.h"
#include "helpers.h"

namespace pumice::tests {
namespace {

TEST(Chores, EachSucceedsOnceHoweverManyCrewsTakeIt) {
  std::atomic<int> runs = 0;
  Chores chores(50);
  std::ranges::generate(chores, [&] { return std::make_shared<Chore>([&] { ++runs; }); });
  const Crew first(chores);
  const Crew second(chores);
  second.wait_interruptibly();
  EXPECT_TRUE(std::ranges::all_of(chores, &Chore::is_done));
  first.wait_interruptibly();
  EXPECT_EQ(runs, 50);
}

TEST(Chores, AFailureReachesTheWaiterAndTheChoreCanBeTriedAgain) {
  int runs = 0;
  const Chores chores{std::make_shared<Chore>([&] {
    if (++runs == 1) throw DeviceError("no compiler");
  })};
  EXPECT_THAT([&] { Crew(chores).wait_interruptibly(); }, throws<DeviceError>("no compiler"));
  EXPECT_FALSE(chores[0]->is_done());
  Crew(chores).wait_interruptibly();
  EXPECT_TRUE(chores[0]->is_done());
}

TEST(Chores, AWaitForOneNeitherAwaitsNorSharesTheFailureOfALaterOne) {
  std::latch permission(1);
  const Chores chores{std::make_shared<Chore>([] {}), std::make_shared<Chore>([&] {
                        permission.wait();
                        throw DeviceError("no compiler");
                      })};
  const Crew crew(chores);
  crew.wait_interruptibly(*chores[0]);
  EXPECT_TRUE(chores[0]->is_done());
  permission.count_down();
  EXPECT_THAT([&] { crew.wait_interruptibly(*chores[1]); }, throws<DeviceError>("no compiler"));
}

TEST(Chores, AWaitIsInterruptedInTheMiddleOfOneAndTheCrewWorksOn) {
  std::latch permission(1);
  const Chores chores{std::make_shared<Chore>([&] { permission.wait(); })};
  const Crew crew(chores);
  set_interruption_check([] { return true; });
  EXPECT_THROW(crew.wait_interruptibly(), Interrupted);
  set_interruption_check(nullptr);
  permission.count_down();
  crew.wait_interruptibly();
  EXPECT_TRUE(chores[0]->is_done());
}

}  // namespace
}  // namespace pumice::tests
