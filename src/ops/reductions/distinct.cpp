#include "ops/reductions/distinct.h"

#include "ops/indexing/slices.h"
#include "ops/reductions/reduction.h"
#include "ops/reductions/sort.h"

namespace pumice::ops {
namespace {

constexpr std::string_view kUnique = "unique";

/// With no storage, `order` leaves them as they are.
View reordered(Stream& stream, const View& rows, const View& order) {
  return order.storage ? Slices(rows, 0, order).gathered(stream, kUnique) : rows;
}

View rising_order(Stream& stream, const View& keys) {
  View order = empty(stream, DType::I64, keys.shape);
  sort(stream, empty(stream, keys.dtype, keys.shape), order, keys, 0, /*descending=*/false);
  return order;
}

/// Sends each of `values` to its own place, which `order` gives.
View placed(Stream& stream, const View& values, const View& order) {
  if (!order.storage) return values;
  View out = empty(stream, DType::I64, values.shape);
  const Slices places(out, 0, order);
  scatter(stream, kUnique, places.elements, values, {&places.subscript, 1}, Combine::Race);
  return out;
}

View as_matrix(Stream& stream, const View& input) {
  const Dims shape{input.shape[0], input.shape.from(1).product()};
  if (const std::optional<View> same = input.reshape(shape)) return *same;
  const View dense = empty(stream, input.dtype, input.shape);
  copy(stream, dense, input);
  return View::contiguous(dense.storage, dense.dtype, shape);
}

/// Whether each row differs from the one before.
View run_starts(Stream& stream, const View& rows) {
  const int64_t later = rows.shape[0] - 1;
  const View differs = empty(stream, DType::Bool, {later, rows.shape[1]});
  map(stream, kUnique, differs, [&](Expression& at) {
    const Value previous = at.read(rows.slice(0, 0, later));
    return previous != at.read(rows.slice(0, 1, later));
  });
  View starts = empty(stream, DType::Bool, {rows.shape[0]});
  fill(stream, starts.slice(0, 0, 1), 1);
  any(stream, starts.slice(0, 1, later).repeat(1, 1), differs, {1});
  return starts;
}

}  // namespace

Groups find_distinct(Stream& stream, const View& input, Grouping grouping) {
  const int64_t length = input.shape[0];
  if (length == 0) {
    const View none = empty(stream, DType::I64, {0});
    return {none, none, none};
  }
  const View rows = as_matrix(stream, input);
  View order = View::positions({length});
  for (int64_t column = rows.shape[1] - 1; column >= 0 && grouping != Grouping::Runs; --column) {
    const View by_column = rising_order(stream, reordered(stream, rows.select(1, column), order));
    order = order.storage ? reordered(stream, order, by_column) : by_column;
  }

  const Selection starts(stream, run_starts(stream, reordered(stream, rows, order)));
  const int64_t count = starts.count();
  const View bounds = empty(stream, DType::I64, {count + 1});
  starts.take(bounds.slice(0, 0, count), View::positions({length}));
  fill(stream, bounds.slice(0, count, 1), length);
  const View begins = bounds.slice(0, 0, count);
  const View counts = empty(stream, DType::I64, {count});
  map(stream, kUnique, counts, [&](Expression& at) {
    const Value end = at.read(bounds.slice(0, 1, count));
    return end - at.read(begins);
  });
  const View runs = empty(stream, DType::I64, {length});
  map(stream, kUnique, runs, [&](Expression& at) { return at.read(starts.ranks()) - 1; });
  Groups groups{order.storage ? reordered(stream, order, begins) : begins, counts,
                placed(stream, runs, order)};
  if (grouping != Grouping::AsFirstMet) return groups;

  const View met = rising_order(stream, groups.firsts);
  return {reordered(stream, groups.firsts, met), reordered(stream, counts, met),
          reordered(stream, placed(stream, View::positions({count}), met), groups.owners)};
}

}  // namespace pumice::ops
