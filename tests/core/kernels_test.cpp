#include <fmt/format.h>

#include "graph/window.h"
#include "helpers.h"
#include "vulkan/device/emulation.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/link.h"
#include "vulkan/kernels/matmul/choice.h"

namespace pumice::tests {
namespace {

using vulkan::Dispatch;
using vulkan::Launch;
using vulkan::Linked;

std::vector<vulkan::Traits> all_devices() {
  std::vector<vulkan::Traits> all{{.name = "software",
                                   .tiling = vulkan::Tiling::Software,
                                   .compute_units = 16,
                                   .shared_memory_bytes = 32 << 10,
                                   .max_group_threads = 1024},
                                  {.name = "the least that Vulkan allows",
                                   .tiling = vulkan::Tiling::LargeGpu,
                                   .compute_units = 4,
                                   .shared_memory_bytes = 16 << 10,
                                   .max_group_threads = 128}};
  for (const std::string_view profile : vulkan::emulation_profiles())
    all.push_back(vulkan::emulate(profile, large_gpu()));
  return all;
}

TEST(MatmulChoice, CoversKWithATileThatSuitsAndFitsTheDevice) {
  Random random(1);
  const auto size = [&] { return 1 + random.below(1 << random.below(16)); };
  for (const vulkan::Traits& device : all_devices()) {
    for (int round = 0; round < 200; ++round) {
      const vulkan::MatmulProblem problem{1 + random.below(4), size(), size(), size(),
                                          random.one_in(4) ? DType::F64 : DType::F32};
      SCOPED_TRACE(fmt::format("{}: {} x {} x {}", device.name, problem.m, problem.n, problem.k));
      const auto [tile, slices, length] = vulkan::choose_matmul(problem, {device, {}});
      ASSERT_GE(slices * length, problem.k);
      ASSERT_LT((slices - 1) * length, problem.k) << "the last slice is empty";
      ASSERT_EQ(length % std::max<int64_t>(tile.k, 1), 0);
      ASSERT_TRUE(vulkan::suits(tile, device));
      ASSERT_EQ(tile.tiling == vulkan::Tiling::Software, device.tiling == vulkan::Tiling::Software);
      ASSERT_LE(tile.threads(device), device.max_group_threads);
      ASSERT_TRUE(vulkan::fitted(tile, problem.type, device));
    }
  }
}

TEST(MatmulChoice, SplitsALongKOnlyWhenTilesAreFew) {
  for (const vulkan::Traits& device : all_devices()) {
    EXPECT_GT(vulkan::choose_matmul({1, 8, 8, 4096, DType::F32}, {device, {}}).slices, 1) << device.name;
    EXPECT_EQ(vulkan::choose_matmul({1, 4096, 4096, 4096, DType::F32}, {device, {}}).slices, 1)
        << device.name;
  }
}

TEST(MatmulChoice, LeavesFewComputeUnitsIdleInTheLastRound) {
  Random random(2);
  for (const std::string_view card : {"rx580", "rx7900", "rtx4090", "b580"}) {
    const vulkan::Traits device = vulkan::emulate(card, large_gpu());
    for (int round = 0; round < 100; ++round) {
      const vulkan::MatmulProblem problem{1, 256 + random.below(2000), 256 + random.below(2000), 8000,
                                          random.one_in(2) ? DType::F16 : DType::F32};
      const auto [tile, slices, length] = vulkan::choose_matmul(problem, {device, {}});
      const int64_t groups = ceil_div(problem.m, tile.m) * ceil_div(problem.n, tile.n) * slices;
      EXPECT_GE(100 * groups / round_up(groups, device.compute_units), 80)
          << card << ": " << problem.m << " x " << problem.n;
    }
  }
}

TEST(MatmulChoice, KeepsAWinnerWhoseSplitIsNoLongerOffered) {
  const backend::Tuning tuning{{{"float32 product 1x512x512x4096 rows columns", "gpu-32x32/13"}}};
  const auto choice =
      vulkan::choose_matmul({1, 512, 512, 4096, DType::F32, "rows columns"}, {large_gpu(), tuning});
  EXPECT_EQ(choice.tile.name, "gpu-32x32");
  EXPECT_EQ(choice.slices, 13);
}

/// A dispatch whose arguments are `addresses` addresses, then the numbers 100, 101 and so on.
Dispatch dispatch_of(int64_t groups, int addresses = 0, uint32_t numbers = 0) {
  Dispatch dispatch;
  dispatch.family = "test";
  dispatch.groups = groups;
  for (int index = 0; index < addresses; ++index) {
    dispatch.arguments.push_back({fmt::format("address{}", index), "uint64_t", 8, vulkan::Address{}});
  }
  for (uint32_t index = 0; index < numbers; ++index) {
    dispatch.arguments.push_back({fmt::format("number{}", index), "uint", 4, vulkan::Literal{100 + index}});
  }
  return dispatch;
}

Linked link(const Dispatch& dispatch) { return vulkan::link(std::array{&dispatch}, large_gpu()); }

TEST(Link, FoldsALongGridWithLessThanAColumnToSpare) {
  EXPECT_THAT(vulkan::grid_for(65535), ElementsAre(65535, 1));
  for (const int64_t groups : {1, 65536, 131071, 1000003, INT32_MAX}) {
    const auto [width, height] = vulkan::grid_for(groups);
    EXPECT_LE(std::max(width, height), 65535U) << groups;
    EXPECT_GE(int64_t{width} * height, groups);
    EXPECT_LT(int64_t{width - 1} * height, groups);
  }
}

TEST(Link, PushesAtMost128BytesAndPutsTheRestInTheArgumentBuffer) {
  for (const int addresses : {0, 3, 13, 14, 15, 40}) {
    for (const uint32_t numbers : {0, 1, 2, 3, 29}) {
      SCOPED_TRACE(fmt::format("{} addresses and {} numbers", addresses, numbers));
      const auto [source, launch] = link(dispatch_of(1, addresses, numbers));
      const size_t buffered_words = launch.words.size() - launch.pushed_words;
      EXPECT_LE(4 * launch.pushed_words, 128U);
      EXPECT_EQ(buffered_words > 0, 4 * launch.words.size() > 128);
      EXPECT_EQ(buffered_words > 0, source.find("#define BUFFERED_ARGUMENTS") != std::string::npos);
      EXPECT_EQ(buffered_words % 2, 0U);
      EXPECT_EQ(std::ssize(launch.patches), addresses);
      for (const Launch::Patch& patch : launch.patches) EXPECT_EQ(patch.word % 2, 0U);
      for (uint32_t index = 0; index < numbers; ++index)
        EXPECT_EQ(std::ranges::count(launch.words, 100 + index), 1);
    }
  }
}

/// Expects the two nodes to differ only in the arguments of their one kernel.
template <class Family>
void expect_one_shader(const Node& first, const Node& second) {
  const auto linked = [](const Node& queued) {
    const Node node = graph::Window({queued}).nodes[0];
    return link(
        vulkan::lower(std::get<Family>(node.family), node.ports_of<Family>(), {large_gpu(), {}}).at(0));
  };
  EXPECT_EQ(linked(first).source, linked(second).source);
  EXPECT_NE(linked(first).launch.words, linked(second).launch.words);
}

View floats(int64_t rows, int64_t columns) { return tensor({rows, columns}, DType::F32); }

TEST(Lowering, SizesStridesAndScalarsAreArguments) {
  expect_one_shader<graph::Map>(scale(floats(8, 12), floats(1, 12), 0.1),
                                scale(floats(300, 64), floats(1, 64), 0.7));
  const auto sum_of = [](int64_t rows) { return sum(tensor({rows}, DType::F32), floats(rows, 256)); };
  expect_one_shader<graph::Reduce>(sum_of(5000), sum_of(9000));
  const auto product = [](int64_t m, int64_t k) {
    return matmul(floats(m, 4096), floats(m, k), floats(k, 4096));
  };
  expect_one_shader<graph::Matmul>(product(4096, 1024), product(8192, 2048));
}

}  // namespace
}  // namespace pumice::tests
