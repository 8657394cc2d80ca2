#include <thread>

#include "graph/eviction.h"
#include "on_mock_gpu.h"

namespace pumice::tests {
namespace {

using graph::ByteRange;
using graph::Tenant;

TEST(CheapestGap, CostsWhatTryingEveryAddressFinds) {
  const std::vector<ByteRange> blocks{{0, 40}, {40, 64}, {100, 130}};
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    std::vector<Tenant> tenants;
    for (const ByteRange& block : blocks) {
      for (int64_t at = block.begin + random.below(4); at < block.end;) {
        const int64_t end = std::min(at + 1 + random.below(9), block.end);
        tenants.push_back({{at, end}, random.one_in(6) ? Tenant::kMustStay : 1.0 + random.below(9)});
        at = end + (random.one_in(2) ? random.below(6) : 0);
      }
    }
    const int64_t bytes = 1 + random.below(32);
    double least = Tenant::kMustStay;
    for (const ByteRange& block : blocks) {
      for (int64_t at = block.begin; at + bytes <= block.end; ++at) {
        double cost = 0;
        for (const Tenant& tenant : tenants)
          cost += tenant.addresses.overlaps({at, at + bytes}) ? tenant.cost : 0;
        least = std::min(least, cost);
      }
    }
    const auto gap = graph::cheapest_gap(blocks, tenants, bytes);
    const auto [begin, end] = gap.value_or(graph::Neighbours{});
    double cost = gap ? 0 : Tenant::kMustStay;
    for (size_t index = begin; index < end; ++index) cost += tenants[index].cost;
    ASSERT_EQ(cost, least) << round;
  }
}

TEST(Budget, IsACardsOwnMemoryOrAllOfAnIntegratedGpus) {
  backend::Capabilities device{.free_memory_bytes = 16 << 20, .free_host_bytes = 64 << 20};
  const auto mebibytes = [&](std::optional<int64_t> limit) {
    const runtime::Budget budget = runtime::Budget::of(device, limit);
    return std::tuple(budget.device >> 20, budget.total >> 20, budget.evicts);
  };
  EXPECT_EQ(mebibytes({}), std::tuple(15, 67, true));
  EXPECT_EQ(mebibytes(4 << 20), std::tuple(4, 62, true));
  device.unified_memory = true;
  EXPECT_EQ(mebibytes({}), std::tuple(75, 75, false));
  EXPECT_EQ(mebibytes(1 << 30), std::tuple(75, 75, false));
  EXPECT_EQ(mebibytes(4 << 20), std::tuple(4, 73, true));
}

using Residency = OnMockGpu;

TEST_F(Residency, KeepsEveryValueWithinTheLimitWhicheverQueueIsLate) {
  constexpr int64_t kLimit = 256 << 10;
  for (const MockLateQueue late : {MockLateQueue::Neither, MockLateQueue::Compute, MockLateQueue::Transfer}) {
    mock_gpu_delay(late);
    // With the longer tensors, the three of one kernel can fill the device.
    for (const int64_t longest : {kLimit / 32, kLimit / 12 - 64}) {
      Stream stream(adapter(), {}, kLimit);
      counters().reset();
      mock_gpu_take_peak(0);
      Workout(stream, static_cast<uint32_t>(late), 120, longest).run(600);
      EXPECT_GT(counters().restored_bytes, kLimit);
      EXPECT_LE(mock_gpu_take_peak(0), kLimit);
    }
  }
}

TEST_F(Residency, MakesDoWithWhatAnotherProgramLeaves) {
  Stream stream(adapter(), {}, {});
  mock_gpu_occupy(kMockOwnHeapBytes - (1 << 20));
  counters().reset();
  Workout(stream, 1, 100, 1 << 15).run(200);
  EXPECT_GT(counters().evicted_bytes, 0);
}

TEST_F(Residency, EvictsWhatThePlanNeedsLast) {
  constexpr int64_t kLength = 1 << 18;
  Stream stream(adapter(), {}, 9 * kLength * 4);
  std::vector<View> tensors;
  for (int index = 0; index < 10; ++index) tensors.push_back(upload(stream, counting_from(index, kLength)));
  const View total = upload(stream, {0});
  stream.synchronize();
  counters().reset();
  // In a cycle, evicting the least recently used would bring back all ten every time.
  for (int round = 0; round < 10; ++round) {
    for (const View& tensor : tensors) {
      const View sum = ops::empty(stream, DType::I32, {});
      stream.enqueue(tests::sum(sum, tensor.slice(0, 0, 2)));
      stream.enqueue(add(total, total, sum));
    }
  }
  EXPECT_THAT(download(stream, total), ElementsAre(1000));
  EXPECT_LE(counters().restored_bytes, 30 * kLength * 4);
}

TEST_F(Residency, RefusesAtTheCallOnlyWhatCannotFit) {
  constexpr int64_t kLength = 1 << 18;
  Stream stream(adapter(), {}, 2 * kLength * 4);
  const Integers values = counting_from(0, kLength);
  const View a = upload(stream, values);
  const View b = upload(stream, values);
  const View c = upload(stream, values);
  EXPECT_THAT([&] { stream.enqueue(add(a, b, c)); },
              throws<OutOfMemory>("add needs 3.00 MiB", "has 2.00 MiB"));
  EXPECT_THAT([&] { stream.allocate(3 << 20); }, throws<OutOfMemory>("3.00 MiB in one tensor", "2.00 MiB"));
  std::vector<StorageRef> held;
  const auto fill_the_host = [&] {
    while (true) held.push_back(stream.allocate(1 << 20));
  };
  EXPECT_THAT(fill_the_host, throws<OutOfMemory>("so is the host", "1.00 MiB"));
  EXPECT_EQ(held.size(), 958U);

  // These would fuse into one kernel of three tensors.
  stream.enqueue(add(a, a, b));
  stream.enqueue(add(a, a, c));
  EXPECT_EQ(download(stream, a).back(), 3 * (kLength - 1));
  EXPECT_TRUE(download(stream, b) == values);
}

TEST_F(Residency, EightThreadsShareAStream) {
  for (const std::optional<int64_t> limit : {std::optional<int64_t>(), {256 << 10}}) {
    Stream stream(adapter(), {}, limit);
    std::vector<std::jthread> threads;
    for (uint32_t seed = 0; seed < 8; ++seed)
      threads.emplace_back([&, seed] { Workout(stream, seed, 12, 8192).run(150); });
  }
}

}  // namespace
}  // namespace pumice::tests
