#include <cfenv>
#include <fstream>
#include <thread>

#include "base/host.h"
#include "cpu/adapter.h"
#include "cpu/workers.h"
#include "workout.h"

namespace pumice::tests {
namespace {

TEST(Workers, RunEachTaskOnceWhoeverIsAwake) {
  cpu::Workers workers(5);
  Random random(1);
  for (int job = 0; job < 2000; ++job) {
    std::vector<int> runs(random.below(40));
    workers.share(std::ssize(runs), random.below(200'000), [&](cpu::Share& share) {
      while (const auto task = share.next()) ++runs[*task];
    });
    ASSERT_THAT(runs, ::testing::Each(1));
    if (random.one_in(100)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST(Workers, PassOnAFailureAndGoOn) {
  cpu::Workers workers(3);
  const auto take_scratch = [&](int64_t bytes) {
    std::atomic<int> tasks = 0;
    workers.share(30, INT64_MAX, [&](cpu::Share& share) {
      share.scratch().take(bytes);
      while (share.next()) ++tasks;
    });
    return tasks.load();
  };
  EXPECT_THAT([&] { take_scratch(int64_t{1} << 60); }, throws<OutOfMemory>("the system refused"));
  EXPECT_EQ(take_scratch(64), 30);
}

TEST(CpuStream, IsSharedByFourThreadsWithAndWithoutEviction) {
  for (const std::optional<int64_t> limit : {std::optional<int64_t>(), {4 << 20}}) {
    Stream stream(cpu::Adapter(3), {}, limit);
    std::vector<std::jthread> threads;
    for (uint32_t seed = 0; seed < 4; ++seed)
      threads.emplace_back([&, seed] { Workout(stream, seed, 8, 1 << 17).run(60); });
  }
}

TEST(CpuStream, RoundsToNearestWhateverItsCallerDoes) {
  Stream stream(cpu::Adapter(2), {}, {});
  const View third = ops::empty(stream, DType::F32, {1});
  ops::map(stream, "third", third, [](Expression& at) { return at.argument(1, DType::F32) / 3; });
  float result = 0;
  std::fesetround(FE_DOWNWARD);
  stream.download(third.storage, 0, std::as_writable_bytes(std::span(&result, 1)));
  EXPECT_EQ(std::fegetround(), FE_DOWNWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(result, 1.0F / 3);
}

class ControlGroups : public ::testing::Test {
 protected:
  void write(const std::string& file, std::string_view text) const {
    std::filesystem::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  }
  Quota quota() const { return read_quota(root / "membership", root); }
  void TearDown() override { std::filesystem::remove_all(root); }

  const std::filesystem::path root =
      std::filesystem::path(::testing::TempDir()) / std::to_string(std::random_device()());
};

TEST_F(ControlGroups, OfTheSecondVersionGiveTheTightestLimitOnThePath) {
  write("membership", "0::/jobs/one\n");
  write("jobs/one/cpu.max", "max 100000\n");
  write("jobs/one/memory.max", "max\n");
  EXPECT_EQ(quota().cores, std::nullopt);
  EXPECT_EQ(quota().memory_bytes, std::nullopt);
  write("jobs/cpu.max", "250000 100000\n");
  write("cpu.max", "800000 100000\n");
  write("jobs/one/memory.max", "1073741824\n");
  EXPECT_EQ(quota().cores, 3);
  EXPECT_EQ(quota().memory_bytes, 1 << 30);
}

TEST_F(ControlGroups, OfTheFirstVersionAreFoundInsideAContainer) {
  write("membership", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n");
  write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota().cores, std::nullopt);
  write("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  write("memory/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(quota().cores, 1);
  EXPECT_EQ(quota().memory_bytes, 4096);
}

}  // namespace
}  // namespace pumice::tests
