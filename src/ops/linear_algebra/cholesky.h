#pragma once

#include "ops/linear_algebra/triangular.h"

namespace pumice::ops::linalg {

/// Factors the Hermitian matrices whose lower halves are those of `a`, as `L L*`. Transposing both views
/// gives the upper form. `info` names the first leading minor that is not positive definite.
void cholesky(Stream& stream, const View& out, const View& info, const View& a);

/// Solves `L L* out = b`, or with an upper factor `U* U out = b`.
void cholesky_solve(Stream& stream, const View& out, const Triangle& factor, const View& b);
/// `info` names the first zero on the factor's diagonal.
void cholesky_inverse(Stream& stream, const View& out, const View& info, const Triangle& factor);

}  // namespace pumice::ops::linalg
