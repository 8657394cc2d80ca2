#pragma once

#include "ops/linear_algebra/matrices.h"

namespace pumice::ops::linalg {

/// Of `a = L D Lᵀ`, or `L D L*` if it is Hermitian, by Bunch and Kaufman's method. `D` has blocks of one row
/// or two, and both pivots of a block of two are negative.
struct LdlFactors {
  View packed;
  View pivots;
  bool is_hermitian = false;
};

/// Reads the lower half of `a`. `info` names the first block that is
/// zero.
void ldl(Stream& stream, const LdlFactors& out, const View& info, const View& a);

/// Solves `a out = b`. The batches broadcast to that of `out`.
void ldl_solve(Stream& stream, const View& out, const LdlFactors& a, const View& b);

}  // namespace pumice::ops::linalg
