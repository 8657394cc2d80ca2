#include "ops/linear_algebra/rank_one.h"

#include <bit>
#include <cmath>

#include "ops/reductions/reduction.h"
#include "ops/reductions/sort.h"

namespace pumice::ops::linalg {
namespace {

constexpr std::string_view kRankOne = "rank_one_update";
/// The last root has no pole above it. Half of this is beyond it.
constexpr int kGapAboveTheLast = 8;
/// The halvings that find a root's exponent.
constexpr int kExponentBits = 9;

int digits_of(DType type) { return type == DType::F64 ? 53 : 24; }
double rounding_of(DType type) { return std::ldexp(1.0, 1 - digits_of(type)); }

/// Halves the range of exponents first.
Value middle_of(Value low, Value high) {
  const Value root = sqrt(low);
  return where(high > low * 2, root * sqrt(high), (low + high) * 0.5);
}

}  // namespace

Value flushed(Value element) { return where(abs(element) < 0x1p-62, 0, element); }

RankOneUpdate::RankOneUpdate(Stream& stream, const View& poles, const View& weights)
    : stream_(stream), poles_{poles, {}} {
  const DType type = poles.dtype;
  const int64_t size = poles.shape[1];
  // A power of two, so that its multiples are exact.
  const double spacing =
      rounding_of(type) / 16 / static_cast<double>(std::bit_ceil(static_cast<uint64_t>(size)));
  const double least_weight = rounding_of(type) / 2 / std::sqrt(static_cast<double>(size));
  for (View* each : {&poles_.nudge, &sorted_.place, &sorted_.nudge, &weights_, &squares_})
    *each = column_like_poles();

  const View order = empty(stream, DType::I32, poles.shape);
  sort(stream, sorted_.place, order, poles, 1, /*descending=*/false);
  const View next = column_like_poles();
  const View half_gaps = column_like_poles();
  for_each(stream, kRankOne, poles, [&](Expression& at) {
    const Value weight = at.read(weights);
    const Value raised = copysign(max(abs(weight), at.argument(least_weight, type)), weight);
    const Value step = at.argument(spacing, type);
    const Value number = at.coordinate(1);
    const Value own = at.read(sorted_.place);
    const Value has_next = number < at.extent(size - 1);
    const Value above =
        where(has_next, at.read(sorted_.place.slice(1, 1, size), {has_next}), own + kGapAboveTheLast);
    write_at(at, poles_.nudge, {{kColumn, at.read(order)}}, number * step);
    at.write(sorted_.nudge, number * step);
    at.write(weights_, raised);
    at.write(squares_, raised * raised);
    at.write(next, above);
    at.write(half_gaps, (above - own + step) * 0.5);
  });

  // The secular function, 1 plus that sum, rises from each pole to the next. Its sign halfway tells which is
  // nearer.
  const Nudged origins{column_like_poles(), column_like_poles()};
  const View sides = column_like_poles();
  sum_over_poles([&](Expression& at) { return distance_from(at, sorted_) - at.read(as_column(half_gaps)); },
                 [&](Expression& at, Value sum) {
                   const Value is_next = sum < -1;
                   const Value own = at.read(as_column(sorted_.place));
                   const Value nudge = at.read(as_column(sorted_.nudge));
                   at.write(as_column(origins.place), where(is_next, at.read(as_column(next)), own));
                   at.write(as_column(origins.nudge),
                            where(is_next, nudge + at.argument(spacing, type), nudge));
                   at.write(as_column(sides), where(is_next, -1, 1));
                 });
  distances_ = computed(stream, kRankOne, type, poles.shape + Dims{size}, [&](Expression& at) {
    const Value side = at.read(as_column(sides));
    return side * distance_from(at, origins);
  });
  bisect(sides, half_gaps);
  values_ = computed(stream, kRankOne, type, poles.shape, [&](Expression& at) {
    const Value side = at.read(sides);
    const Value offset = side * at.read(offsets_);
    const Value beyond = at.read(origins.nudge) + offset;
    return at.read(origins.place) + beyond;
  });
}

Value RankOneUpdate::distance_from(Expression& at, const Nudged& origin) const {
  const auto between = [&](View Nudged::* part) {
    const Value from = at.read(as_column(origin.*part));
    return at.read(as_row(poles_.*part)) - from;
  };
  const Value places = between(&Nudged::place);
  return places + between(&Nudged::nudge);
}

void RankOneUpdate::sum_over_poles(const Load& distance, const Store& finish) const {
  const auto load = [&](Expression& at) {
    const Value divisor = distance(at);
    at.yield(at.read(as_row(squares_)) / divisor);
  };
  reduce(stream_, {kRankOne,
                   View::positions(squares_.shape + Dims{squares_.shape[1]}),
                   {2},
                   {Reducer::Sum},
                   load,
                   [&](Expression& at) { finish(at, at.given(0, squares_.dtype)); }});
}

void RankOneUpdate::bisect(const View& sides, View high) {
  const DType type = sides.dtype;
  View low = column_like_poles();
  offsets_ = column_like_poles();
  for_each(stream_, kRankOne, low, [&](Expression& at) {
    // An offset is at least about a squared weight times the spacing.
    const Value least = at.argument(std::pow(rounding_of(type), 5), type);
    at.write(offsets_, middle_of(least, at.read(high)));
    at.write(low, least);
  });
  for (int turn = 0; turn < kExponentBits + digits_of(type); ++turn) {
    const View narrower = empty(stream_, type, Dims{3} + sides.shape);
    const auto distance = [&](Expression& at) {
      const Value offset = at.read(as_column(offsets_));
      return at.read(distances_) - offset;
    };
    sum_over_poles(distance, [&](Expression& at, Value sum) {
      const Value is_further = at.read(as_column(sides)) + sum < 0;
      const Value middle = at.read(as_column(offsets_));
      const Value from = where(is_further, middle, at.read(as_column(low)));
      const Value to = where(is_further, at.read(as_column(high)), middle);
      for (int number = 0; const Value each : {from, to, middle_of(from, to)})
        at.write(as_column(narrower.select(0, number++)), each);
    });
    std::tie(low, high, offsets_) =
        std::tuple(narrower.select(0, 0), narrower.select(0, 1), narrower.select(0, 2));
  }
}

View RankOneUpdate::vectors(int64_t first, int64_t count) const {
  const DType type = weights_.dtype;
  // The weights for which the computed roots are exact. Only those give orthogonal vectors (Gu and Eisenstat,
  // 1994).
  const View fitted = column_like_poles();
  const auto load_ratio = [&](Expression& at) {
    const Value to_pole = abs(distance_from(at, sorted_));
    const Value offset = at.read(as_column(offsets_));
    at.yield(abs(at.read(distances_) - offset) / where(to_pole == 0, 1, to_pole));
  };
  reduce(stream_, {kRankOne, distances_, {1}, {Reducer::Product}, load_ratio, [&](Expression& at) {
                     const Value size = sqrt(at.given(0, type));
                     at.write(as_row(fitted), copysign(size, at.read(as_row(weights_))));
                   }});

  const View distances = distances_.slice(1, first, count);
  const auto element = [&](Expression& at) {
    // No pole is nearer than the offset, so this overflows nothing.
    const Value offset = at.read(as_column(offsets_.slice(1, first, count)));
    const Value nearness = offset / (at.read(distances) - offset);
    return nearness * at.read(as_row(fitted));
  };
  View out = empty(stream_, type, distances.shape);
  reduce(stream_, {kRankOne,
                   out,
                   {2},
                   {Reducer::Sum},
                   [&](Expression& at) {
                     const Value own = element(at);
                     at.yield(own * own);
                   },
                   [&](Expression& at) { at.yield(sqrt(at.given(0, type))); },
                   [&](Expression& at) {
                     const Value own = element(at);
                     at.write(out, flushed(own / at.given(0, type)));
                   }});
  return out;
}

}  // namespace pumice::ops::linalg
