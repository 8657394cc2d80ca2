#include "ops/linear_algebra/least_squares.h"

#include "base/check.h"
#include "ops/linear_algebra/qr.h"
#include "ops/linear_algebra/spectrum.h"
#include "ops/linear_algebra/triangular.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops::linalg {
namespace {

constexpr std::string_view kLeastSquares = "lstsq";

void require_problem(const LeastSquares& out, const View& a, const View& b) {
  require_matrices(kLeastSquares, a);
  if (b.rank() < 2 || rows_of(a) != rows_of(b))
    fail("{}: shapes {} and {} are not a system of equations", kLeastSquares, to_string(a.shape),
         to_string(b.shape));
  const Dims batch = broadcast(batch_of(a), batch_of(b));
  require_shape(kLeastSquares, "the solution", out.x, batch + Dims{columns_of(a), columns_of(b)});
  require_shape(kLeastSquares, "the residuals", out.residuals, batch + Dims{columns_of(b)});
}

/// The upper triangle and the right side of a square system with the same solution. Sets the residuals.
std::pair<View, View> without_spare_rows(Stream& stream, const LeastSquares& out, const View& a,
                                         const View& b) {
  const int64_t size = columns_of(a);
  const Reflectors q = qr(stream, a);
  const View turned = empty_matrices(stream, out.x, rows_of(b), columns_of(b));
  reflect(stream, turned, q, b, /*is_adjoint=*/true);

  const View spare = rows_from(turned, size);
  const View squares = computed(stream, kLeastSquares, out.residuals.dtype, spare.shape, [&](Expression& at) {
    const Value element = at.read(spare);
    return element * conj(element);
  });
  fold(stream, kLeastSquares, Reducer::Sum, as_row(out.residuals), squares, {spare.rank() - 2});
  const View r = empty_matrices(stream, a, size, size);
  copy_upper(stream, kLeastSquares, r, first_rows(q.packed, size));
  return {r, first_rows(turned, size)};
}

void solve_by_values(Stream& stream, const View& x, const View& rank, const View& values, const View& a,
                     const View& b, double cutoff) {
  const SingularVectors vectors{empty_matrices(stream, a, rows_of(a), rows_of(a)),
                                empty_matrices(stream, a, rows_of(a), columns_of(a))};
  svd(stream, values, vectors, a);
  const View counts = computed(stream, kLeastSquares, DType::Bool, values.shape, [&](Expression& at) {
    const Value least =
        at.read(first_columns(values, std::min<int64_t>(rows_of(a), 1))) * at.argument(cutoff, values.dtype);
    return !(at.read(values) <= least);
  });
  fold(stream, kLeastSquares, Reducer::Sum, as_column(rank), counts, {rank.rank()});

  const View turned = product(stream, kLeastSquares, adjoint(stream, kLeastSquares, vectors.u), b);
  const View divided = computed(stream, kLeastSquares, turned.dtype, turned.shape, [&](Expression& at) {
    const Value element = at.read(turned);
    const Value quotient = element / at.read(as_column(values));
    return where(at.read(as_column(counts)), quotient, 0);
  });
  copy(stream, x, product(stream, kLeastSquares, adjoint(stream, kLeastSquares, vectors.v_adjoint), divided));
}

}  // namespace

View least_squares(Stream& stream, const LeastSquares& out, const View& info, const View& a, const View& b) {
  require_problem(out, a, b);
  if (rows_of(a) >= columns_of(a)) {
    const auto [r, side] = without_spare_rows(stream, out, a, b);
    find_zero_on_diagonal(stream, kLeastSquares, info, r);
    solve_triangular(stream, kLeastSquares, out.x, {.matrix = r, .is_upper = true}, side);
    return r;
  }
  const Reflectors q = qr(stream, adjoint(stream, kLeastSquares, a));
  const View r = first_rows(q.packed, rows_of(a));
  const View turned = empty(stream, out.x.dtype, out.x.shape);
  solve_triangular(stream, kLeastSquares, first_rows(turned, rows_of(a)), {adjoint(stream, kLeastSquares, r)},
                   b);
  fill(stream, rows_from(turned, rows_of(a)), 0);
  reflect(stream, out.x, q, turned);
  find_zero_on_diagonal(stream, kLeastSquares, info, r);
  fill(stream, out.residuals, 0);
  return r;
}

void least_squares_of_any_rank(Stream& stream, const LeastSquares& out, const View& rank, const View& values,
                               const View& a, const View& b, double cutoff) {
  require_problem(out, a, b);
  if (rows_of(a) > columns_of(a)) {
    const auto [r, side] = without_spare_rows(stream, out, a, b);
    return solve_by_values(stream, out.x, rank, values, r, side, cutoff);
  }
  solve_by_values(stream, out.x, rank, values, a, b, cutoff);
  fill(stream, out.residuals, 0);
}

}  // namespace pumice::ops::linalg
