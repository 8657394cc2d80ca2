#include "ops/linear_algebra/cholesky.h"

#include "ops/linear_algebra/leaves.h"

namespace pumice::ops::linalg {
namespace {

constexpr std::string_view kCholesky = "cholesky";

/// Reads all of `a` before it writes.
void factor_hermitian(Stream& stream, const View& out, const View& a) {
  const int64_t size = rows_of(a);
  if (size <= leaf_side(stream))
    return factor_leaf(stream, kCholesky, Factorization::Cholesky, a, nullptr, writing_lower(out));
  const int64_t half = first_half(size);
  const auto lower_left = [&](const View& view) { return rows_from(first_columns(view, half), half); };
  const View first = empty_matrices(stream, a, half, half);
  factor_hermitian(stream, first, corner(a, half));
  const View beside = solved(stream, kCholesky, {first}, adjoint(stream, kCholesky, lower_left(a)));
  const View below = adjoint(stream, kCholesky, beside);
  const View rest = empty_matrices(stream, a, size - half, size - half);
  add_product(stream, kCholesky, rest, past_corner(a, half), -1, below, beside);

  copy(stream, corner(out, half), first);
  copy(stream, lower_left(out), below);
  fill(stream, lower_left(transposed(out)), 0);
  factor_hermitian(stream, past_corner(out, half), rest);
}

}  // namespace

void cholesky(Stream& stream, const View& out, const View& info, const View& a) {
  require_square(kCholesky, a);
  require_shape(kCholesky, "the output", out, a.shape);
  factor_hermitian(stream, out, a);
  find_failure(stream, kCholesky, info, diagonal_of(out), [](Value root) { return !(root.real() > 0); });
}

void cholesky_solve(Stream& stream, const View& out, const Triangle& factor, const View& b) {
  constexpr std::string_view kSolve = "cholesky_solve";
  require_square(kSolve, factor.matrix);
  const Triangle mirrored{adjoint(stream, kSolve, factor.matrix), !factor.is_upper};
  const View halfway = solved(stream, kSolve, factor.is_upper ? mirrored : factor, b);
  solve_triangular(stream, kSolve, out, factor.is_upper ? factor : mirrored, halfway);
}

void cholesky_inverse(Stream& stream, const View& out, const View& info, const Triangle& factor) {
  constexpr std::string_view kInverse = "cholesky_inverse";
  require_square(kInverse, factor.matrix);
  require_shape(kInverse, "the output", out, factor.matrix.shape);
  find_zero_on_diagonal(stream, kInverse, info, factor.matrix);
  const View identity = empty(stream, out.dtype, out.shape.from(out.rank() - 2));
  fill_identity(stream, kInverse, identity);
  const View inverse = solved(stream, kInverse, factor, identity);
  const View mirrored = adjoint(stream, kInverse, inverse);
  copy(stream, out,
       factor.is_upper ? product(stream, kInverse, inverse, mirrored)
                       : product(stream, kInverse, mirrored, inverse));
}

}  // namespace pumice::ops::linalg
