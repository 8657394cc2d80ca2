#include "ops/products/sparse_matmul.h"

#include "base/check.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {
namespace {

/// Checks each index once, and not for every column that it meets. A bad one becomes zero.
View checked_indices(Stream& stream, std::string_view name, const View& indices, int64_t size) {
  require(!is_float(indices.dtype), "{}: expected indices to be integers, but got {}", name,
          name_of(indices.dtype));
  const View checked = empty(stream, graph::index_type(size), indices.shape);
  map(stream, name, checked, [&](Expression& at) {
    const Value index = at.read(indices).to(DType::I64);
    return where(at.check_index(index, size, name), index, 0);
  });
  return checked;
}

/// Some rows of a matrix, as a matrix.
struct PickedRows {
  PickedRows(Stream& stream, std::string_view operation, const View& matrix, const View& indices)
      : name(operation),
        start(matrix.select(0, 0).repeat(0, indices.numel())),
        row{.indices = checked_indices(stream, name, indices, matrix.shape[0]).repeat(1, 1),
            .size = matrix.shape[0],
            .stride = matrix.strides[0],
            .is_checked = true} {}

  Value read(Expression& at) const {
    return at.read(start, follow(at, name, start, {&row, 1})).to(arithmetic_type(start.dtype));
  }

  std::string_view name;
  View start;
  Subscript row;
};

void require_pattern(std::string_view name, const SparsePattern& pattern, const View& values, int64_t height,
                     int64_t width) {
  const Dims entries{values.numel()};
  require_shape(name, "the values", values, entries);
  require_shape(name, "the rows", pattern.rows, entries);
  require_shape(name, "the columns", pattern.columns, entries);
  require(entries[0] == 0 || (height > 0 && width > 0), "{}: an empty matrix has {} entries", name,
          entries[0]);
}

}  // namespace

void sparse_matmul(Stream& stream, const View& out, const SparsePattern& pattern, const View& values,
                   const View& dense, Combine combine) {
  constexpr std::string_view kName = "sparse_matmul";
  require(out.rank() == 2 && dense.rank() == 2, "{}: expected matrices", kName);
  require_shape(kName, "the output", out, {out.shape[0], dense.shape[1]});
  require_pattern(kName, pattern, values, out.shape[0], dense.shape[0]);
  if (values.numel() == 0 || out.numel() == 0) return fill(stream, out, 0);

  const bool sums_in_place = out.dtype == arithmetic_type(out.dtype) && out.storage != dense.storage &&
                             out.storage != values.storage;
  const View totals = sums_in_place ? out : empty(stream, arithmetic_type(out.dtype), out.shape);
  const PickedRows factors(stream, kName, dense, pattern.columns);
  const PickedRows target(stream, kName, totals, pattern.rows);
  const Updates terms{[&](Expression& at) { return at.read(values.repeat(1, 1)) * factors.read(at); },
                      pattern.is_by_row};
  fill(stream, totals, 0);
  // Any of a row's own terms is neutral to its extreme.
  if (combine != Combine::Add) scatter(stream, kName, target.start, terms, {&target.row, 1}, Combine::Race);
  scatter(stream, kName, target.start, terms, {&target.row, 1}, combine);
  if (!sums_in_place) copy(stream, out, totals);
}

void sampled_matmul(Stream& stream, const View& out, const SparsePattern& pattern, const View& a,
                    const View& b) {
  constexpr std::string_view kName = "sampled_matmul";
  require(a.rank() == 2 && b.rank() == 2 && a.shape[1] == b.shape[0], "{}: cannot multiply shapes {} and {}",
          kName, to_string(a.shape), to_string(b.shape));
  require_pattern(kName, pattern, out, a.shape[0], b.shape[1]);
  if (out.numel() == 0 || a.numel() == 0) return fill(stream, out, 0);

  const PickedRows left(stream, kName, a, pattern.rows);
  const PickedRows right(stream, kName, b.transpose(0, 1), pattern.columns);
  const DType part = real_type(arithmetic_type(out.dtype));
  const bool has_two_parts = is_complex(out.dtype);
  const auto load = [&](Expression& at) {
    const Value term = left.read(at) * right.read(at);
    at.yield(term.real().to(part));
    if (has_two_parts) at.yield(term.imag().to(part));
  };
  const auto finish = [&](Expression& at) {
    at.write(out.repeat(1, 1),
             has_two_parts ? complex(at.given(0, part), at.given(1, part)) : at.given(0, part));
  };
  reduce(stream, {kName,
                  View::positions(left.start.shape),
                  {1},
                  {Reducer::Sum, has_two_parts ? Reducer::Sum : Reducer::None},
                  load,
                  finish});
}

}  // namespace pumice::ops
