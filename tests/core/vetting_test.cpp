#include "runtime/vetting.h"

#include "helpers.h"

namespace pumice::tests {
namespace {

/// A function that vets `node`, for `throws` to call.
auto vetting(const Node& node, const backend::Capabilities& device = capabilities_of(large_gpu())) {
  return [=] { runtime::check_limits(node, device); };
}

size_t copies_for(Node node) { return runtime::separate_reads_from_writes(node, allocate).size(); }

TEST(CheckLimits, RefusesAViewThatLeavesItsStorage) {
  const View x = tensor({8});
  EXPECT_NO_THROW(vetting(scale(x, x.flip(0)))());
  EXPECT_THAT(vetting(scale(x, x.slice(0, 1, 8))), throws("scale", "byte 36", "has 32"));
  EXPECT_THAT(vetting(scale(x, x.slice(0, -1, 8))), throws("scale", "byte -4", "has 32"));
}

TEST(CheckLimits, LetsAGuardedViewHangOver) {
  const View x = tensor({8});
  const auto padded = [&](Expression& at) {
    return at.read(x.slice(0, -1, 8), {.guard = at.coordinate(0) > 0});
  };
  EXPECT_NO_THROW(vetting(map("pad", tensor({8}), padded))());
}

TEST(CheckLimits, RefusesAnAxisOf31BitsOnlyToTheFamiliesThatCannotCountIt) {
  const View huge = tensor({int64_t{1} << 31, 1}, DType::U8);
  const View largest = huge.slice(0, 0, huge.numel() - 1);
  const View one = tensor({1, 1}, DType::U8);
  EXPECT_THAT(vetting(matmul(huge, huge, one)), throws<Unsupported>("2^31 rows"));
  EXPECT_NO_THROW(vetting(matmul(largest, largest, one))());
  EXPECT_NO_THROW(vetting(scale(huge, huge))());
  EXPECT_NO_THROW(vetting(sum(tensor({1}), huge.transpose(0, 1)))());
  EXPECT_NO_THROW(vetting(graph::make_transfer(huge.storage, huge.span(), allocate(huge.numel()), 0))());
}

TEST(CheckLimits, RefusesFloat64OnlyWhereTheDeviceLacksIt) {
  const Node node = scale(tensor({8}, DType::F32), tensor({8}, DType::F64));
  EXPECT_NO_THROW(vetting(node)());
  EXPECT_THAT(vetting(node, {.name = "Small GPU"}), throws<Unsupported>("Small GPU", "no float64"));
}

TEST(SeparateReads, CopiesOnlyWhatTheNodeItselfCouldDisturb) {
  const View x = tensor({4, 4});
  EXPECT_EQ(copies_for(add(x, x, tensor({4}))), 0U);
  EXPECT_EQ(copies_for(scale(x.select(0, 0), x.select(0, 1))), 0U);
  EXPECT_EQ(copies_for(add(x, x, x.transpose(0, 1))), 1U);
  EXPECT_EQ(copies_for(add(x, x, x.select(0, 0))), 1U);
  EXPECT_EQ(copies_for(matmul(x, x, tensor({4, 4}))), 1U);
}

TEST(SeparateReads, PointsTheReadAtACopyOfJustItsSpan) {
  const View x = tensor({16});
  Node node = scale(x.slice(0, 4, 6), x.slice(0, 3, 6).flip(0));
  const std::vector<Node> copies = runtime::separate_reads_from_writes(node, allocate);
  ASSERT_EQ(copies.size(), 1U);
  const View& source = copies[0].ports_of<graph::Transfer>().source.accesses[0].view;
  const View& copy = copies[0].store().accesses[0].view;
  EXPECT_TRUE(source.same_elements({x.storage, DType::U8, 12, {24}, {1}}));
  EXPECT_EQ(copy.storage->bytes, 24);
  EXPECT_TRUE(node.store().accesses[0].view.same_elements({copy.storage, DType::I32, 5, {6}, {-1}}));
}

}  // namespace
}  // namespace pumice::tests
