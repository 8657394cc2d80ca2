#include "graph/window.h"

#include "helpers.h"

namespace pumice::tests {
namespace {

graph::Window scale_and_add(const View& out, const View& a, const View& b, int factor = 2) {
  const View temporary = tensor(out.shape);
  return graph::Window({scale(temporary, a, factor), add(out, temporary, b)});
}

class WindowKey : public ::testing::Test {
 protected:
  static View square(DType dtype = DType::I32) { return tensor({4, 4}, dtype); }

  const View a = square();
  const View b = square();
  const graph::Window usual = scale_and_add(square(), a, b);
};

TEST_F(WindowKey, IgnoresWhichStoragesAndScalarsAreBound) {
  const graph::Window other = scale_and_add(square(), b, a, 7);
  EXPECT_EQ(other.key, usual.key);
  EXPECT_THAT(usual.scalars, ElementsAre(2));
  EXPECT_THAT(other.scalars, ElementsAre(7));
  EXPECT_EQ(usual.slots[0].storage, a.storage);
  EXPECT_EQ(other.slots[0].storage, b.storage);
}

TEST_F(WindowKey, IgnoresAnOffsetThatKeepsAlignment) {
  const View rows = tensor({8, 4});
  const graph::Window shifted = scale_and_add(square(), rows.slice(0, 2, 4), b);
  EXPECT_EQ(shifted.key, scale_and_add(square(), rows.slice(0, 0, 4), b).key);
  EXPECT_THAT(shifted.origins, ElementsAre(0, 32));
}

TEST_F(WindowKey, KnowsOnlyHowThePartsOfAWrittenStorageOverlap) {
  const View rows = tensor({32, 4});
  const auto part = [&](int first) { return rows.slice(0, first, 4); };
  const auto key = [&](int written, int read) { return scale_and_add(part(written), part(read), b).key; };
  EXPECT_EQ(key(0, 8), key(4, 20));
  EXPECT_EQ(key(0, 2), key(12, 14));
  EXPECT_NE(key(0, 8), key(0, 2));
  EXPECT_NE(key(0, 2), key(0, 0));
}

TEST_F(WindowKey, IgnoresWhereThePartsOfAStorageThatIsOnlyReadLie) {
  const View rows = tensor({32, 4});
  const auto key = [&](int first, int second) {
    return scale_and_add(a, rows.slice(0, first, 4), rows.slice(0, second, 4)).key;
  };
  EXPECT_EQ(key(0, 8), key(22, 20));
  EXPECT_NE(key(0, 8), key(8, 8));
}

TEST_F(WindowKey, DependsOnAliasing) {
  EXPECT_NE(scale_and_add(square(), a, a).key, usual.key);
  EXPECT_NE(scale_and_add(a, a, b).key, scale_and_add(b, a, b).key);
}

TEST_F(WindowKey, DependsOnShapesStridesSizesOffsetsAndTypes) {
  EXPECT_NE(scale_and_add(tensor({2, 4}), tensor({2, 4}), tensor({2, 4})).key, usual.key);
  EXPECT_NE(scale_and_add(square(), a.transpose(0, 1), b).key, usual.key);
  const View rows = tensor({5, 4});
  const Digest from_first_row = scale_and_add(square(), rows.slice(0, 0, 4), b).key;
  EXPECT_NE(from_first_row, usual.key);
  EXPECT_NE(scale_and_add(square(), rows.slice(0, 1, 4), b).key, from_first_row);
  EXPECT_NE(scale_and_add(square(), square(DType::U8), b).key, usual.key);
}

TEST_F(WindowKey, DependsOnWhatOutlivesTheWindow) {
  const auto with_result = [&](bool freed) {
    // An initializer list would hold a copy of the node, and so keep its storages alive.
    std::vector<Node> nodes;
    View out = square();
    nodes.push_back(scale(out, a));
    if (freed) out = {};
    return graph::Window(std::move(nodes));
  };
  EXPECT_TRUE(with_result(false).slots[1].outlives);
  EXPECT_FALSE(with_result(true).slots[1].outlives);
  EXPECT_NE(with_result(true).key, with_result(false).key);
}

}  // namespace
}  // namespace pumice::tests
