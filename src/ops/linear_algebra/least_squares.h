#pragma once

#include "ops/linear_algebra/matrices.h"

namespace pumice::ops::linalg {

/// The shortest `x` that brings `a x` nearest to `b`. Their batches broadcast to that of `x`.
struct LeastSquares {
  View x;
  /// For each column of `b`, the squared distance that is left if `a` has full rank.
  View residuals;
};

/// By QR, for matrices of full rank. `info` names the first zero on the diagonal of `R`, which is the upper
/// half of what this gives.
View least_squares(Stream& stream, const LeastSquares& out, const View& info, const View& a, const View& b);

/// By the singular `values`, of which those up to `cutoff` times the largest count as zero. `rank` counts the
/// others.
void least_squares_of_any_rank(Stream& stream, const LeastSquares& out, const View& rank, const View& values,
                               const View& a, const View& b, double cutoff);

}  // namespace pumice::ops::linalg
