#include "graph/fusion.h"

#include "graph/casts.h"
#include "graph/dead_work.h"
#include "helpers.h"

namespace pumice::tests {
namespace {

std::vector<std::string> names(const std::vector<Node>& nodes) {
  std::vector<std::string> all;
  std::ranges::transform(nodes, std::back_inserter(all), &Node::name);
  return all;
}

std::vector<std::string> fused(std::vector<Node> nodes) { return names(graph::fuse(std::move(nodes))); }

std::vector<Node> needed_for(const View& result, std::vector<Node> nodes) {
  graph::drop_dead_work(nodes,
                        [&](const graph::Storage* storage) { return storage == result.storage.get(); });
  return nodes;
}

std::vector<StorageRef> touched_by(const Node& node) {
  std::vector<StorageRef> touched;
  node.for_each_access([&](const graph::Access& access) { touched.push_back(access.view.storage); });
  return touched;
}

class Fusion : public ::testing::Test {
 protected:
  const View a = tensor({4, 4});
  const View b = tensor({4, 4});
  const View c = tensor({4, 4});
  const View d = tensor({4, 4});
  const View row = tensor({4});
};
using DeadWork = Fusion;

TEST_F(Fusion, AChainBecomesOneNodeThatTouchesOnlyItsEnds) {
  const std::vector<Node> nodes = needed_for(d, graph::fuse({scale(b, a), add(c, b, a), scale(d, c)}));
  ASSERT_THAT(names(nodes), ElementsAre("scale+add+scale"));
  EXPECT_THAT(touched_by(nodes[0]), ElementsAre(a.storage, d.storage));
}

TEST_F(Fusion, JoinsTwoProducersInTheirConsumer) {
  EXPECT_THAT(fused({scale(b, a), scale(c, a), add(d, b, c)}), ElementsAre("scale+scale+add"));
}

TEST_F(Fusion, JoinsChainsQueuedFarApartAsAForeachOptimizerDoes) {
  std::vector<Node> nodes(300);
  for (int index = 0; index < 100; ++index) {
    const View weight = tensor({index + 1});
    const View momentum = tensor(weight.shape);
    nodes[index] = scale(momentum, momentum);
    nodes[100 + index] = add(momentum, momentum, tensor(weight.shape));
    nodes[200 + index] = add(weight, weight, momentum);
  }
  EXPECT_EQ(fused(nodes), std::vector<std::string>(100, "scale+add+add"));
}

TEST_F(Fusion, FindsEachPiecesProducerBehindAnyNumberOfInterleavedWrites) {
  constexpr int kPieces = 3000;
  const View stacked = tensor({4, kPieces});
  std::vector<Node> nodes(size_t{2} * kPieces);
  for (int index = 0; index < kPieces; ++index) {
    const View piece = tensor({4});
    nodes[index] = scale(piece, row);
    nodes[kPieces + index] = add(stacked.select(1, index), piece, row);
  }
  EXPECT_EQ(fused(nodes), std::vector<std::string>(kPieces, "scale+add"));
}

TEST_F(Fusion, PutsAnEpilogueInTheStoreOfAMatmulOrReduction) {
  EXPECT_THAT(fused({matmul(c, a, b), add(d, c, row), scale(d, d)}), ElementsAre("matmul+add+scale"));
  EXPECT_THAT(fused({sum(row, a), scale(row, row)}), ElementsAre("sum+scale"));
}

TEST_F(Fusion, FollowsReshapesAndPermutations) {
  const View flat = View::contiguous(c.storage, c.dtype, {16});
  const View shuffled = c.transpose(0, 1).split(0, 2);
  EXPECT_THAT(fused({scale(c, a), scale(tensor({16}), flat)}), ElementsAre("scale+scale"));
  EXPECT_THAT(fused({scale(c, a), scale(d, c.transpose(0, 1))}), ElementsAre("scale+scale"));
  EXPECT_THAT(fused({matmul(c, a, b), scale(tensor(shuffled.shape), shuffled)}), ElementsAre("matmul+scale"));
}

TEST_F(Fusion, SplitsItsHostsDimensionsForABroadcast) {
  const View stacked = c.split(0, 2);
  EXPECT_THAT(fused({matmul(c, a, b), add(stacked, stacked, tensor({2, 4}))}), ElementsAre("matmul+add"));
}

TEST_F(Fusion, PutsAProducerInTheLoadOfAReductionButNotOfAMatmul) {
  const std::vector<Node> nodes = needed_for(row, graph::fuse({add(c, a, b), sum(row, c)}));
  ASSERT_THAT(names(nodes), ElementsAre("add+sum"));
  EXPECT_THAT(touched_by(nodes[0]), ElementsAre(a.storage, b.storage, row.storage));
  EXPECT_THAT(fused({scale(c, a), matmul(d, c, b)}), ElementsAre("scale", "matmul"));
}

TEST_F(Fusion, ARowWiseNodeComputesACheapProducerTwiceAndReadsBackACostlyOne) {
  const auto writes_c = [&](std::vector<Node> producers) {
    producers.push_back(add_row_sums(d, c));
    const std::vector<Node> nodes = needed_for(d, graph::fuse(std::move(producers)));
    EXPECT_EQ(nodes.size(), 1U);
    return std::ranges::count(touched_by(nodes[0]), c.storage) > 0;
  };
  EXPECT_FALSE(writes_c({add(c, a, b)}));
  EXPECT_TRUE(writes_c({add(c, a, b), add(c, c, tensor({4, 4}))}));
  EXPECT_TRUE(writes_c({scale(c, c)}));
}

TEST_F(Fusion, StopsAtAShiftedOverlap) {
  const View out = tensor({3, 4});
  EXPECT_THAT(fused({scale(b.slice(0, 0, 3), out), add(out, out, b.slice(0, 1, 3))}),
              ElementsAre("scale", "add"));
}

TEST_F(Fusion, StopsAtAValueReadBesideItsOwnTranspose) {
  EXPECT_THAT(fused({scale(b, a), add(c, b, b.transpose(0, 1))}), ElementsAre("scale", "add"));
}

TEST_F(Fusion, StopsAtABroadcastOfAProducedValue) {
  EXPECT_THAT(fused({scale(row, row), add(b, a, row)}), ElementsAre("scale", "add"));
}

TEST_F(Fusion, StopsAtAWriteToWhatTheHostLoads) {
  EXPECT_THAT(fused({matmul(c, a, b), add(a, a, c)}), ElementsAre("matmul", "add"));
}

TEST_F(Fusion, MovesNothingPastANodeThatDependsOnIt) {
  // The product needs b after it is scaled, and before it is added to.
  EXPECT_THAT(fused({scale(b, a), matmul(d, b, a), add(b, b, c)}), ElementsAre("scale", "matmul", "add"));
}

/// A product that writes every other row of `out`, as a phase of a strided convolution's gradient does.
Node phase(const View& out, int first) {
  const View rows = out.slice(0, first, ceil_div(out.shape[0] - first, 2), 2);
  Node node = matmul(rows, tensor({rows.shape[0], 4}), tensor({4, rows.shape[1]}));
  node.store().accesses.front().range = out.span();
  return node;
}

TEST_F(Fusion, DealsAConsumerOutAmongThePiecesOfItsInput) {
  const std::vector<Node> nodes =
      needed_for(d, graph::fuse({phase(c, 0), phase(c, 1), add(b, c, row), scale(d, b)}));
  ASSERT_THAT(names(nodes), ElementsAre("matmul+add+scale", "matmul+add+scale"));
  for (const Node& node : nodes)
    EXPECT_THAT(touched_by(node), ::testing::Not(::testing::Contains(c.storage)));
}

TEST_F(Fusion, DealsNothingOutAmongPiecesThatLeaveGapsOrOverlap) {
  EXPECT_THAT(fused({phase(c, 0), scale(d, c)}), ElementsAre("matmul", "scale"));
  EXPECT_THAT(fused({phase(c, 0), phase(c, 0), scale(d, c)}), ElementsAre("matmul", "matmul", "scale"));
}

TEST_F(Fusion, RunsAConsumerOnTheBackgroundOfAPieceOnlyIfItCanRunTwice) {
  EXPECT_THAT(fused({scale(c, a), phase(c, 0), add(d, c, b)}), ElementsAre("scale+add", "matmul+add"));
  EXPECT_THAT(fused({scale(c, a), phase(c, 0), add(b, c, b)}), ElementsAre("scale", "matmul", "add"));
}

class Casts : public ::testing::Test {
 protected:
  static Node cast(const View& out, const View& input) {
    return map("cast", out, [&](Expression& at) { return at.read(input); });
  }
  /// `half` does not outlive the nodes.
  std::vector<Node> forwarded(std::vector<Node> nodes) const {
    const auto outlives = [&](const graph::Storage* storage) { return storage != half.storage.get(); };
    graph::forward_casts(nodes, outlives, {.narrowing = 8});
    return nodes;
  }
  Node product(int64_t rows, const View& operand) const {
    return matmul(tensor({rows, operand.shape[1]}, DType::F16), tensor({rows, 4}, DType::F16), operand);
  }

  const View weight = tensor({4, 4}, DType::F32);
  const View half = tensor({4, 4}, DType::F16);
};

TEST_F(Casts, JoinTheLoadsOfAllTheirReadersAndKeepTheOperandsType) {
  const std::vector<Node> nodes =
      forwarded({cast(half, weight), product(4, half), product(4, half.transpose(0, 1))});
  ASSERT_THAT(names(nodes), ElementsAre("cast+matmul", "cast+matmul"));
  const graph::Port& load = nodes[0].ports_of<graph::Matmul>().b;
  EXPECT_EQ(load.accesses.front().view.storage, weight.storage);
  EXPECT_EQ(load.code[load.yields.front()].type, DType::F16);
}

TEST_F(Casts, StayIfTheyWouldBeRepeatedTooOften) {
  EXPECT_EQ(forwarded({cast(half, weight), product(9, half)}).size(), 2U);
  EXPECT_EQ(forwarded({cast(half, weight), product(5, half), product(4, half)}).size(), 3U);
}

TEST_F(Casts, StayIfAnythingElseNeedsTheirResult) {
  const View kept = tensor({4, 4}, DType::F16);
  EXPECT_EQ(forwarded({cast(kept, weight), product(4, kept)}).size(), 2U);
  EXPECT_EQ(forwarded({cast(half, weight), product(4, half), scale(kept, half)}).size(), 3U);
}

TEST_F(Casts, StayIfTheSourceChangesOrIsLaidOutOtherwise) {
  EXPECT_EQ(forwarded({cast(half, weight), scale(weight, weight), product(4, half)}).size(), 3U);
  EXPECT_EQ(forwarded({cast(half, weight), product(4, half), scale(weight, weight)}).size(), 2U);
  EXPECT_EQ(forwarded({cast(half, weight.transpose(0, 1)), product(4, half)}).size(), 2U);
  EXPECT_EQ(forwarded({cast(half, weight), product(4, half.slice(1, 1, 3))}).size(), 2U);
}

TEST_F(DeadWork, DropsWhateverTheResultDoesNotNeed) {
  EXPECT_THAT(names(needed_for(d, {scale(b, a), matmul(c, a, b), sum(row, c), add(d, a, b)})),
              ElementsAre("scale", "add"));
  EXPECT_THAT(needed_for(d, {scale(b, a), add(b, b, b)}), IsEmpty());
}

TEST_F(DeadWork, KeepsAnUnreadIndexCheckAndItsInputsButNotItsWrite) {
  const Node check = map("check", c, [&](Expression& at) { return at.check_index(at.read(b), 4, "gather"); });
  const std::vector<Node> nodes = needed_for(d, {scale(b, a), check});
  ASSERT_THAT(names(nodes), ElementsAre("scale", "check"));
  nodes[1].for_each_access([](const graph::Access& access) { EXPECT_FALSE(access.writes); });
}

}  // namespace
}  // namespace pumice::tests
