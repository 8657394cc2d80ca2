#include "ops/reductions/sort.h"

#include <bit>
#include <cmath>

#include "base/check.h"
#include "ops/elementwise/formulas.h"
#include "ops/reductions/reduction.h"

// Without a kernel for Sort, this is a merge sort in which no thread waits for another: each element works
// out its own place, and goes there.

namespace pumice::ops {
namespace {

constexpr std::string_view kName = "sort";
/// A row up to this long is sorted in one step, by comparing every pair.
constexpr int64_t kLongestCounted = 128;
/// A longer one starts from runs of this length.
constexpr int64_t kFirstRun = 32;

Value is_below(Value a, Value b) {
  const Value less = a < b;
  if (!is_float(a.type())) return less;
  const Value is_number = !is_nan(a);
  return less | (is_number & is_nan(b));
}

/// `shape` ends in the dimension that is searched. In `found`, that has size 1.
void bisect(Stream& stream, std::string_view name, const Dims& shape,
            const std::function<Value(Expression&)>& test,
            const std::function<void(Expression&, Value)>& found) {
  Expression column(shape, {shape.size() - 1, 1});
  column.yield(test(column));
  Expression row(reduced_shape(shape, {shape.size() - 1}));
  found(row, row.given(0, DType::I32));
  stream.enqueue(make_node(name, graph::Search{}, column.finish(), row.finish()));
}

/// Contiguous rows, made of sorted runs.
struct Runs {
  View values;
  View origins;
};

class Sorter {
 public:
  Sorter(Stream& stream, bool descending) : stream_(stream), descending_(descending) {}

  /// Padding goes last, behind even the elements that equal it, because the sort is stable.
  Scalar padding(DType type) const {
    if (is_float(type)) return descending_ ? -INFINITY : NAN;
    if (type == DType::I64) return descending_ ? INT64_MIN : INT64_MAX;
    return descending_ ? INT32_MIN : INT32_MAX;
  }

  Runs first_runs(const View& rows, int64_t length) const {
    const int64_t runs_in_row = rows.shape.back() / length;
    // As (row, run, rival, element).
    const auto in_runs = [&](const View& view) {
      return View::contiguous(view.storage, view.dtype,
                              {view.numel() / view.shape.back(), runs_in_row, 1, length});
    };
    const View elements = in_runs(rows);
    const View pairs = View::positions({elements.shape[0], runs_in_row, length, length});
    Runs runs = empty_like(rows);
    const auto goes_first = [&](Expression& at) {
      const Value own = at.read(elements);
      const Value rival = at.read(elements.transpose(2, 3));
      const Value place = at.coordinate(3);
      at.yield(goes_before(rival, own, at.coordinate(2) < place));
    };
    const auto move = [&](Expression& at) {
      const graph::Reach place{.shift = at.given(0, DType::I32)};
      at.write(in_runs(runs.values).slice(3, 0, 1), at.read(elements), place);
      at.write(in_runs(runs.origins).slice(3, 0, 1), at.read(View::positions({runs_in_row, 1, length})),
               place);
    };
    reduce(stream_, {kName, pairs, {2}, {Reducer::Sum}, goes_first, move});
    return runs;
  }

  /// Merges each two neighbouring runs of `length`.
  Runs merge(const Runs& runs, int64_t length) const {
    // As (pair, side, element, rival).
    const Dims shape{runs.values.numel() / (2 * length), 2, length, 1};
    const auto in_pairs = [&](const View& view) { return View::contiguous(view.storage, view.dtype, shape); };
    const auto start_of_pair = [&](const View& view) { return in_pairs(view).slice(1, 0, 1); };
    const View elements = in_pairs(runs.values);
    Runs merged = empty_like(runs.values);
    const auto goes_first = [&](Expression& at) {
      const Value own = at.read(elements);
      const Value rival = at.read(elements.flip(1).transpose(2, 3));
      return goes_before(rival, own, at.coordinate(1));
    };
    bisect(stream_, kName, shape.slice(0, 3) + Dims{length}, goes_first, [&](Expression& at, Value rivals) {
      at.write(start_of_pair(merged.values), at.read(elements), {.shift = rivals});
      at.write(start_of_pair(merged.origins), at.read(in_pairs(runs.origins)), {.shift = rivals});
    });
    return merged;
  }

 private:
  Value goes_before(Value a, Value b, Value wins_ties) const {
    if (descending_) std::swap(a, b);
    const Value strictly = is_below(a, b);
    return where(wins_ties, !is_below(b, a), strictly);
  }

  Runs empty_like(const View& rows) const {
    return {empty(stream_, rows.dtype, rows.shape), empty(stream_, DType::I32, rows.shape)};
  }

  Stream& stream_;
  bool descending_;
};

/// Sorts along the last dimension.
void enqueue_sort(Stream& stream, const View& values, const View& indices, const View& rows,
                  bool descending) {
  const Dims order = Dims::range(0, rows.rank());
  const Dims axis_ranks{rows.rank() - 1, 1};
  const DType type = arithmetic_type(rows.dtype);
  const auto load = [&](Expression& at) { at.yield(at.read(rows).to(type)); };
  const auto store = [&](Expression& at) {
    at.write(values, at.given(0, type));
    at.write(indices, at.given(1, DType::I32));
  };
  stream.enqueue(make_node(kName, graph::Sort{descending},
                           Expression::build(rows.shape, order, axis_ranks, load),
                           Expression::build(values.shape, order, axis_ranks, store)));
}

}  // namespace

void sort(Stream& stream, const View& values, const View& indices, const View& input, int dim,
          bool descending) {
  Dims shape = input.shape;
  shape[dim] = std::min(shape[dim], values.shape[dim]);
  require_shape(kName, "the values", values, shape);
  require_shape(kName, "the indices", indices, shape);
  if (values.numel() == 0) return;

  const int last = input.rank() - 1;
  const View source = input.transpose(dim, last);
  if (stream.capabilities().serial_families)
    return enqueue_sort(stream, values.transpose(dim, last), indices.transpose(dim, last), source,
                        descending);

  const int64_t length = source.shape[last];
  const int64_t padded =
      length <= kLongestCounted ? length : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(length)));
  const Sorter sorter(stream, descending);
  const View rows = empty(stream, arithmetic_type(input.dtype), source.shape.slice(0, last) + Dims{padded});
  copy(stream, rows.slice(last, 0, length), source);
  fill(stream, rows.slice(last, length, padded - length), sorter.padding(rows.dtype));

  int64_t run = length <= kLongestCounted ? length : kFirstRun;
  Runs runs = sorter.first_runs(rows, run);
  for (; run < padded; run *= 2) runs = sorter.merge(runs, run);
  const auto wanted = [&](const View& sorted) {
    return sorted.slice(last, 0, shape[dim]).transpose(dim, last);
  };
  for_each(stream, kName, values, [&](Expression& at) {
    at.write(values, at.read(wanted(runs.values)));
    at.write(indices, at.read(wanted(runs.origins)));
  });
}

void search_sorted(Stream& stream, const View& out, const View& sorted, const View& values,
                   bool counts_equal) {
  constexpr std::string_view kSearch = "searchsorted";
  require_shape(kSearch, "the output", out, values.shape);
  const int leading = sorted.rank() - 1;
  if (leading < 0 || (leading > 0 && (values.rank() != sorted.rank() ||
                                      values.shape.slice(0, leading) != sorted.shape.slice(0, leading)))) {
    fail("{}: values of shape {} cannot be sought in rows of shape {}", kSearch, to_string(values.shape),
         to_string(sorted.shape));
  }
  if (sorted.shape[leading] == 0) {
    fill(stream, out, 0);
    return;
  }
  const auto comes_first = [&](Expression& at) {
    const Value value = at.read(values.repeat(values.rank(), 1));
    const Value element = at.read(leading > 0 ? sorted.repeat(leading, 1) : sorted);
    return counts_equal ? !is_below(value, element) : is_below(element, value);
  };
  bisect(stream, kSearch, values.shape + Dims{sorted.shape[leading]}, comes_first,
         [&](Expression& at, Value count) { at.write(out.repeat(out.rank(), 1), count); });
}

}  // namespace pumice::ops
