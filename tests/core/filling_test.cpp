// Work is divided by the size and speed of the card.

#include <fmt/format.h>

#include "helpers.h"
#include "runtime/backlog.h"
#include "runtime/buffer.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/reduce/division.h"
#include "vulkan/kernels/work.h"

namespace pumice::tests {
namespace {

vulkan::Traits gpu_of(int64_t compute_units) {
  vulkan::Traits device = large_gpu();
  device.compute_units = compute_units;
  return device;
}

int64_t groups_at_once(const vulkan::Traits& device) {
  return device.compute_units * vulkan::group_shape(device).groups_per_unit;
}

template <class Family>
std::vector<int64_t> groups_of(const Node& node, const vulkan::Traits& device) {
  std::vector<int64_t> groups;
  for (const auto& dispatch :
       vulkan::lower(std::get<Family>(node.family), node.ports_of<Family>(), {device, {}}))
    groups.push_back(dispatch.groups);
  return groups;
}

/// With a second pass, as in batch norm.
std::vector<int64_t> groups_to_reduce(int64_t rows, int64_t columns, bool along_rows,
                                      const vulkan::Traits& device) {
  const auto matrix = [&] {
    return along_rows ? tensor({rows, columns}) : tensor({columns, rows}).transpose(0, 1);
  };
  Node node = add_row_sums(matrix(), matrix());
  std::get<graph::Reduce>(node.family).along_rows = along_rows;
  return groups_of<graph::Reduce>(node, device);
}

TEST(Filling, SlicesCoverEachRowAndKeepSumsShort) {
  Random random(1);
  const auto size = [&] { return 1 + random.below(1 << random.below(24)); };
  for (int round = 0; round < 5000; ++round) {
    const int64_t rows = size();
    const int64_t columns = size();
    const vulkan::Division division =
        vulkan::divide(rows, columns, random.one_in(2), gpu_of(1 + random.below(200)));
    SCOPED_TRACE(fmt::format("{} x {}", rows, columns));
    ASSERT_GE(division.slices * division.slice_length, columns);
    ASSERT_LT((division.slices - 1) * division.slice_length, columns) << "the last slice is empty";
    ASSERT_LE(division.slice_length, 1024 * division.team);
  }
}

TEST(Filling, FewLongRowsTakeNearlyWholeRounds) {
  for (const int64_t units : {10, 36, 96, 128}) {
    const vulkan::Traits device = gpu_of(units);
    for (const int64_t rows : {1, 3, 16, 24, 64, 256, 1000}) {
      for (const bool along_rows : {false, true}) {
        if (along_rows && rows >= groups_at_once(device)) continue;
        const int64_t groups = groups_to_reduce(rows, (1 << 25) / rows, along_rows, device).front();
        EXPECT_GE(groups, round_up(groups, groups_at_once(device)) * 4 / 5)
            << units << " units, " << rows << " rows, " << along_rows;
      }
    }
  }
}

TEST(Filling, ManySlicesAreMergedOnceAndShortRowsAreNotCut) {
  const vulkan::Traits device = gpu_of(96);
  const auto fills = ::testing::AllOf(::testing::Gt(370), ::testing::Le(384));
  EXPECT_THAT(groups_to_reduce(64, 32L * 112 * 112, false, device),
              ElementsAre(fills, ::testing::Lt(64), fills));
  EXPECT_THAT(groups_to_reduce(64, 32L * 112 * 112, true, device), ElementsAre(fills, fills));
  EXPECT_EQ(groups_to_reduce(64, 1000, true, device).size(), 1);
  EXPECT_EQ(groups_to_reduce(400, 50'000, true, device).size(), 1);
}

TEST(Filling, AMapsThreadsTakeMoreThanOneVectorOnlyOnceTheCardIsFull) {
  const auto groups = [](int64_t count) {
    return groups_of<graph::Map>(scale(tensor({count}), tensor({count})), gpu_of(96));
  };
  constexpr int64_t kInARound = 384L * 256 * 4;
  EXPECT_THAT(groups(kInARound), ElementsAre(384));
  EXPECT_THAT(groups(2 * kInARound), ElementsAre(384));
}

TEST(Filling, OnlyAProductOnMatrixUnitsTakesLessOfASubmit) {
  vulkan::Traits device = large_gpu();
  device.float16_matrix = {16, 16, 16};
  const auto work_in = [&](DType type) {
    const View square = tensor({4096, 4096}, type);
    return vulkan::estimate_work(matmul(tensor(square.shape, type), square, square), device);
  };
  const int64_t plain = work_in(DType::F32);
  EXPECT_EQ(work_in(DType::F16), plain);
  device.fast_matrix_units = true;
  EXPECT_EQ(work_in(DType::F16), plain / 4);
  EXPECT_EQ(work_in(DType::BF16), plain);
}

/// The products in each window, for two turns of a loop that ends in a wait. Each is a first window's work.
std::vector<std::vector<size_t>> windows_on(const vulkan::Traits& device, int products) {
  const backend::Capabilities capabilities = vulkan::capabilities_of(device);
  std::atomic<int64_t> promised = 0;
  const auto matrix = [&](const Dims& shape) {
    return View::contiguous(std::make_shared<runtime::Buffer>(4 * shape.product(), promised), DType::F32,
                            shape);
  };
  const Node product = matmul(matrix({2048, 2048}), matrix({2048, 1024}), matrix({1024, 2048}));
  runtime::Backlog backlog(capabilities);
  std::vector<std::vector<size_t>> turns(2);
  for (std::vector<size_t>& windows : turns) {
    const auto cut = [&] { windows.push_back(backlog.take_through(backlog.last_added()).size()); };
    for (int count = 0; count < products; ++count) {
      if (backlog.ends_before(product)) cut();
      backlog.add(Node(product));
    }
    cut();
  }
  return turns;
}

TEST(Filling, WindowsStartShortInEachTurnAndGrowWithTheCard) {
  using ::testing::Each;
  EXPECT_THAT(windows_on(gpu_of(96), 200), Each(ElementsAre(1, 2, 4, 8, 16, 32, 48, 48, 41)));
  EXPECT_THAT(windows_on(gpu_of(8), 4), Each(ElementsAre(1, 1, 1, 1)));
}

}  // namespace
}  // namespace pumice::tests
