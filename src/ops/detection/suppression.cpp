// The boxes go in blocks, best first. Each block is checked against the survivors so far, and then against
// itself.

#include "ops/detection/suppression.h"

#include <cmath>

#include "ops/elementwise/formulas.h"
#include "ops/host_data.h"
#include "ops/reductions/scan.h"
#include "ops/reductions/sort.h"

namespace pumice::ops {
namespace {

constexpr std::string_view kSuppress = "nms";
constexpr int kBoxSides = 4;
constexpr int kRoundsBetweenWaits = 4;

/// Small blocks compare fewer pairs. Large ones wait less often, which matters more to a device of many
/// threads.
int64_t boxes_at_once(const Stream& stream, int64_t rows) {
  constexpr double kMostPairs = 1 << 24;
  const auto fitting = static_cast<int64_t>(std::sqrt(kMostPairs / static_cast<double>(rows)));
  return std::clamp<int64_t>(fitting, 32, stream.capabilities().serial_families ? 256 : 4096);
}

/// Whether `x` is above `limit` itself, and not above what that rounds to.
Value exceeds(Expression& at, Value x, double limit) {
  const DType type = x.type() == DType::F64 ? DType::F64 : DType::F32;
  const auto narrow = static_cast<float>(limit);
  const double rounded_down = narrow > limit ? std::nextafter(narrow, -INFINITY) : narrow;
  return x > at.argument(type == DType::F64 ? limit : rounded_down, type);
}

/// The most scores in any row that are above `limit`, or that are NaN and so sort before those.
int64_t most_candidates(Stream& stream, const View& scores, double limit) {
  const int last = scores.rank() - 1;
  const View counts = empty(stream, DType::I32, reduced_shape(scores.shape, {last}));
  const auto load = [&](Expression& at) {
    const Value score = at.read(scores);
    const Value is_high = exceeds(at, score, limit);
    at.yield(is_high | is_nan(score));
  };
  reduce(stream, {kSuppress, scores, {last}, {Reducer::Sum}, load, [&](Expression& at) {
                    at.write(counts, at.given(0, DType::I32));
                  }});
  return std::ranges::max(downloaded<int32_t>(stream, counts));
}

/// Some boxes of each row.
struct Boxes {
  Boxes(Stream& stream, DType type, int64_t rows, int64_t count)
      : sides(empty(stream, type, {kBoxSides, rows, count})),
        numbers(empty(stream, DType::I64, {rows, count})) {}

  Boxes slice(int64_t first, int64_t count) const {
    Boxes some = *this;
    some.sides = sides.slice(2, first, count);
    some.numbers = numbers.slice(1, first, count);
    return some;
  }

  /// As (side, row, box).
  View sides;
  /// As (row, box). It is -1 for none.
  View numbers;
};

Boxes best_boxes(Stream& stream, const Suppression& suppression, const View& boxes, const View& scores,
                 int64_t count) {
  const int last = scores.rank() - 1;
  const Dims shape = scores.shape.slice(0, last) + Dims{count};
  const View ranked = empty(stream, scores.dtype, shape);
  const View order = empty(stream, DType::I32, shape);
  sort(stream, ranked, order, scores, last, /*descending=*/true);
  Boxes best(stream, std::max(arithmetic_type(boxes.dtype), DType::F32), shape.product() / count, count);
  const View sides = View::contiguous(best.sides.storage, best.sides.dtype, Dims{kBoxSides} + shape);
  for_each(stream, kSuppress, order, [&](Expression& at) {
    const Value number = at.read(order);
    const graph::Reach reach{.shift = number * at.stride(boxes, last), .bounds = boxes.span()};
    for (int side = 0; side < kBoxSides; ++side)
      at.write(sides.select(0, side), at.read(boxes.select(last + 1, side).slice(last, 0, 1), reach));
    at.write(View::contiguous(best.numbers.storage, DType::I64, shape),
             suppression.score_to_beat
                 ? where(exceeds(at, at.read(ranked), *suppression.score_to_beat), number, -1)
                 : number);
  });
  return best;
}

/// In a kernel over (row, earlier box, later box).
Value overlaps(Expression& at, const Boxes& earlier, const Boxes& later, double most_overlap) {
  Value shared = 1;
  std::array<Value, 2> areas{1, 1};
  for (int axis = 0; axis < 2; ++axis) {
    const auto edges = [&](int side) {
      return std::array{at.read(earlier.sides.select(0, side).repeat(2, 1)),
                        at.read(later.sides.select(0, side).repeat(1, 1))};
    };
    const std::array<Value, 2> low = edges(axis);
    const std::array<Value, 2> high = edges(2 + axis);
    const Value start = max(low[0], low[1]);
    const Value length = max(min(high[0], high[1]) - start, 0);
    shared = axis == 0 ? length : shared * length;
    for (int box = 0; box < 2; ++box)
      areas[box] = axis == 0 ? high[box] - low[box] : areas[box] * (high[box] - low[box]);
  }
  return exceeds(at, shared / (areas[0] + areas[1] - shared), most_overlap);
}

/// For each later box of (row, earlier box, later box), whether it is a `candidate`, and no earlier one
/// `hides` it.
View unhidden(Stream& stream, const Dims& pairs, const std::function<Value(Expression&)>& hides,
              const std::function<Value(Expression&)>& candidate) {
  View out = empty(stream, DType::Bool, reduced_shape(pairs, {1}));
  reduce(stream, {kSuppress,
                  View::positions(pairs),
                  {1},
                  {Reducer::Max},
                  [&](Expression& at) { at.yield(hides(at)); },
                  [&](Expression& at) {
                    const Value is_free = at.given(0, DType::I32) <= 0;
                    at.write(out, is_free & candidate(at));
                  }});
  return out;
}

/// Which of a block's `free` boxes survive each other. Each round settles one more link of every chain of
/// overlapping boxes, and chains are short.
View settle(Stream& stream, const Boxes& block, const View& free, double most_overlap) {
  const Dims pairs = block.numbers.shape + Dims{block.numbers.shape[1]};
  const View hides = empty(stream, DType::Bool, pairs);
  map(stream, kSuppress, hides, [&](Expression& at) {
    const Value earlier = at.coordinate(1);
    const Value is_in_order = earlier < at.coordinate(2);
    return is_in_order & overlaps(at, block, block, most_overlap);
  });
  View kept = free;
  for (int round = 1;; ++round) {
    const View before = kept;
    const auto hides_still = [&](Expression& at) {
      const Value is_kept = at.read(before.transpose(1, 2));
      return is_kept & at.read(hides);
    };
    kept = unhidden(stream, pairs, hides_still, [&](Expression& at) { return at.read(free); });
    if (round % kRoundsBetweenWaits != 0) continue;
    const View changes = empty(stream, DType::I32, {});
    const auto has_changed = [&](Expression& at) {
      const Value now = at.read(kept);
      at.yield(now != at.read(before));
    };
    reduce(stream, {kSuppress, kept, {0, 1, 2}, {Reducer::Sum}, has_changed, [&](Expression& at) {
                      at.write(changes, at.given(0, DType::I32));
                    }});
    if (downloaded<int32_t>(stream, changes).front() == 0) return kept.select(1, 0);
  }
}

/// Adds the `kept` boxes of `block` to each row's `counts` survivors, while there is room. Gives the new
/// counts.
View add_survivors(Stream& stream, const Boxes& survivors, const View& counts, const Boxes& block,
                   const View& kept) {
  const View ranks = empty(stream, DType::I32, kept.shape);
  scan(stream, kSuppress, Reducer::Sum, ranks, kept, 1);
  const int64_t room = survivors.numbers.shape[1];
  const Boxes first = survivors.slice(0, 1);
  View new_counts = empty(stream, DType::I32, counts.shape);
  for_each(stream, kSuppress, kept, [&](Expression& at) {
    const Value earlier = at.read(counts);
    const Value count = earlier + at.read(ranks);
    const Value limit = at.extent(room);
    const Value is_kept = at.read(kept);
    const graph::Reach slot{is_kept & (count <= limit), count - 1};
    at.write(first.numbers, at.read(block.numbers), slot);
    for (int side = 0; side < kBoxSides; ++side)
      at.write(first.sides.select(0, side), at.read(block.sides.select(0, side)), slot);
    const Value position = at.coordinate(1);
    const Value is_last = position == at.extent(kept.shape[1] - 1);
    at.write(new_counts, min(count, limit), {.guard = is_last});
  });
  return new_counts;
}

}  // namespace

View suppress_overlaps(Stream& stream, const Suppression& suppression, const View& boxes,
                       const View& scores) {
  const Dims leading = scores.shape.slice(0, scores.rank() - 1);
  const View each = boxes.expand(scores.shape + Dims{kBoxSides});
  int64_t count = scores.numel() > 0 && suppression.most_survivors > 0 ? scores.shape.back() : 0;
  if (count > 0 && suppression.score_to_beat)
    count = most_candidates(stream, scores, *suppression.score_to_beat);
  if (count == 0) return empty(stream, DType::I64, leading + Dims{0});

  const int64_t rows = leading.product();
  const int64_t room = std::min(count, suppression.most_survivors);
  const Boxes candidates = best_boxes(stream, suppression, each, scores, count);
  const Boxes survivors(stream, candidates.sides.dtype, rows, room);
  fill(stream, survivors.numbers, -1);
  View counts = empty(stream, DType::I32, {rows, 1});
  fill(stream, counts, 0);
  std::ranges::minmax_result<int32_t> found{0, 0};
  const int64_t at_once = boxes_at_once(stream, rows);
  for (int64_t first = 0; first < count && found.min < room; first += at_once) {
    const Boxes block = candidates.slice(first, std::min(at_once, count - first));
    const auto hides = [&](Expression& at) {
      const Value survivor = at.coordinate(1);
      const Value exists = survivor < at.read(counts.repeat(2, 1));
      return exists & overlaps(at, survivors.slice(0, found.max), block, suppression.most_overlap);
    };
    const View free = unhidden(stream, {rows, found.max, block.numbers.shape[1]}, hides,
                               [&](Expression& at) { return at.read(block.numbers.repeat(1, 1)) >= 0; });
    counts = add_survivors(stream, survivors, counts, block,
                           settle(stream, block, free, suppression.most_overlap));
    found = std::ranges::minmax(downloaded<int32_t>(stream, counts));
  }
  return View::contiguous(survivors.numbers.storage, DType::I64, leading + Dims{room})
      .slice(leading.size(), 0, found.max);
}

}  // namespace pumice::ops
