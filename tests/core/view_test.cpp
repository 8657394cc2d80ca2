#include "helpers.h"

namespace pumice::tests {
namespace {

std::vector<int64_t> offsets(const View& view) {
  std::vector<int64_t> all(view.numel());
  for (int64_t position = 0; position < view.numel(); ++position) all[position] = offset_at(view, position);
  return all;
}

/// Expects each element of `result` to be the one of `source` at the coordinates that `origin` gives.
void expect_elements(const View& result, const View& source, const std::function<Dims(Dims)>& origin) {
  for (int64_t position = 0; position < result.numel(); ++position) {
    Dims at;
    for (int dim = 0; dim < result.rank(); ++dim)
      at.push_back(offset_at(View::coordinates(result.shape, dim), position));
    at = origin(at);
    ASSERT_EQ(offset_at(result, position),
              std::inner_product(at.begin(), at.end(), source.strides.begin(), source.offset));
  }
}

Dims random_shape(Random& random, int64_t numel) {
  Dims shape;
  for (int extra = random.below(4); extra > 0; --extra) {
    shape.push_back(std::gcd(numel, 1 + random.below(6)));
    numel /= shape.back();
  }
  return random.shuffled(shape + Dims{numel});
}

/// Any strides at all, but often those that let dimensions merge.
View random_view(Random& random) {
  View view = tensor(random_shape(random, random.pick(Dims{1, 8, 12, 24, 36})));
  view.offset = random.below(100);
  for (int64_t& stride : view.strides) stride *= random.pick(Dims{1, 1, 1, 1, 2, -1, 0});
  return random.one_in(2) ? view : view.permute(random.shuffled(Dims::range(0, view.rank())));
}

class RandomViews : public ::testing::Test {
 protected:
  void for_each(const std::function<void(const View&)>& check) {
    for (int round = 0; round < 500 && !HasFailure(); ++round) {
      const View view = random_view(random);
      SCOPED_TRACE("shape " + to_string(view.shape) + ", strides " + to_string(view.strides));
      check(view);
    }
  }

  Random random{1};
};

TEST_F(RandomViews, PermuteReordersCoordinates) {
  for_each([&](const View& view) {
    const Dims order = random.shuffled(Dims::range(0, view.rank()));
    ASSERT_EQ(view.permute(order).shape, view.shape.pick(order));
    expect_elements(view.permute(order), view,
                    [&](const Dims& at) { return at.pick(inverse_permutation(order)); });
  });
}

TEST_F(RandomViews, SliceAndFlipMoveOneCoordinate) {
  for_each([&](const View& view) {
    const int dim = random.below(view.rank());
    const int64_t first = random.below(view.shape[dim]);
    const int64_t step = 1 + random.below(3);
    const int64_t count = ceil_div(view.shape[dim] - first, step);
    ASSERT_EQ(view.slice(dim, first, count, step).shape[dim], count);
    expect_elements(view.slice(dim, first, count, step), view, [&](Dims at) {
      at[dim] = first + at[dim] * step;
      return at;
    });
    ASSERT_EQ(view.flip(dim).shape, view.shape);
    expect_elements(view.flip(dim), view, [&](Dims at) {
      at[dim] = view.shape[dim] - 1 - at[dim];
      return at;
    });
  });
}

TEST_F(RandomViews, ReshapeKeepsTheOrderAndFailsOnlyIfNoStridesCan) {
  for_each([&](const View& view) {
    // One step along each new dimension gives the only strides that could work.
    View only = View::positions(random_shape(random, view.numel()));
    only.offset = view.offset;
    for (int64_t& stride : only.strides) stride = offset_at(view, stride) - view.offset;

    const std::optional<View> reshaped = view.reshape(only.shape);
    ASSERT_EQ(reshaped.has_value(), offsets(only) == offsets(view)) << to_string(only.shape);
    if (!reshaped) return;
    EXPECT_EQ(reshaped->shape, only.shape);
    EXPECT_EQ(offsets(*reshaped), offsets(view));
  });
}

TEST_F(RandomViews, SpanRunsFromTheLowestByteToTheHighest) {
  for_each([](const View& view) {
    const auto [lowest, highest] = std::ranges::minmax(offsets(view));
    EXPECT_EQ(view.span().begin, 4 * lowest);
    EXPECT_EQ(view.span().end, 4 * highest + 4);
    EXPECT_EQ(view.slice(0, 0, 0).span().size(), 0);
  });
}

TEST(View, ExpandBroadcastsOrNamesBothShapes) {
  EXPECT_THAT(offsets(tensor({2, 1}).expand({2, 2, 2})), ElementsAre(0, 0, 1, 1, 0, 0, 1, 1));
  EXPECT_THAT([] { tensor({2, 3}).expand({2, 4}); }, throws("[2, 3]", "[2, 4]"));
  EXPECT_THAT([] { tensor({1, 3}).expand({3}); }, throws("[1, 3]", "[3]"));
}

TEST(Dims, RefusesToGrowPastItsCapacity) {
  Dims full = Dims::range(0, Dims::kCapacity);
  const auto too_many = throws<Unsupported>("more than " + std::to_string(Dims::kCapacity), "dimensions");
  EXPECT_THAT([&] { full.push_back(1); }, too_many);
  EXPECT_THAT([&] { full.insert(0, 1); }, too_many);
  EXPECT_THAT([&] { return full + Dims{1}; }, too_many);
  EXPECT_EQ(full, Dims::range(0, Dims::kCapacity));
}

}  // namespace
}  // namespace pumice::tests
