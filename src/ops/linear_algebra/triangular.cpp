#include "ops/linear_algebra/triangular.h"

#include "base/check.h"
#include "ops/linear_algebra/leaves.h"

namespace pumice::ops::linalg {
namespace {

void substitute_in_leaf(Stream& stream, std::string_view name, const View& out, const Triangle& a,
                        const View& b) {
  // Read backwards, an upper triangle is a lower one.
  const auto in_order = [&](const View& view) { return a.is_upper ? view.flip(view.rank() - 2) : view; };
  const View lower = transposed(in_order(transposed(in_order(a.matrix))));
  const auto load_lower = [&](Expression& at) {
    const Value element = at.read(lower);
    return a.has_unit_diagonal ? where(row_in(at, out) == column_in(at, out), 1, element) : element;
  };
  apply_to_leaf(stream, name, Factorization::Substitute, in_order(b.expand(out.shape)),
                {lower.dtype, lower.shape, load_lower}, writing(in_order(out)));
}

void substitute(Stream& stream, std::string_view name, const View& out, const Triangle& a, const View& b) {
  const int64_t size = rows_of(out);
  if (size <= leaf_side(stream)) return substitute_in_leaf(stream, name, out, a, b);

  const int64_t half = first_half(size);
  const auto earlier = [&](const View& view) {
    return a.is_upper ? rows_from(view, half) : first_rows(view, half);
  };
  const auto later = [&](const View& view) {
    return a.is_upper ? first_rows(view, half) : rows_from(view, half);
  };
  const auto block = [&](const auto& rows, const auto& columns) {
    return transposed(columns(transposed(rows(a.matrix))));
  };

  substitute(stream, name, earlier(out), {block(earlier, earlier), a.is_upper, a.has_unit_diagonal},
             earlier(b));
  const View rest = empty(stream, out.dtype, later(out).shape);
  add_product(stream, name, rest, later(b), -1, block(later, earlier), earlier(out));
  substitute(stream, name, later(out), {block(later, later), a.is_upper, a.has_unit_diagonal}, rest);
}

}  // namespace

void solve_triangular(Stream& stream, std::string_view name, const View& out, const Triangle& a,
                      const View& b) {
  require_square(name, a.matrix);
  require(a.matrix.dtype == b.dtype, "{}: expected both sides to have the same dtype, but got {} and {}",
          name, name_of(a.matrix.dtype), name_of(b.dtype));
  if (b.rank() < 2 || rows_of(b) != rows_of(a.matrix))
    fail("{}: shapes {} and {} are not a system of equations", name, to_string(a.matrix.shape),
         to_string(b.shape));
  require_shape(name, "the output", out, batch_of(out) + b.shape.from(b.rank() - 2));
  if (out.numel() == 0) return;
  substitute(stream, name, out, {apart_from(stream, out, a.matrix), a.is_upper, a.has_unit_diagonal},
             apart_from(stream, out, b));
}

View solved(Stream& stream, std::string_view name, const Triangle& a, const View& b) {
  View out = empty(stream, b.dtype, broadcast(batch_of(a.matrix), batch_of(b)) + b.shape.from(b.rank() - 2));
  solve_triangular(stream, name, out, a, b);
  return out;
}

}  // namespace pumice::ops::linalg
