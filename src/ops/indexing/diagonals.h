#pragma once

#include "ops/map.h"

namespace pumice::ops {

/// How far the current element is above the main diagonal, in a kernel whose `rank` dimensions end in a
/// matrix's.
inline Value above_diagonal(Expression& at, int rank) {
  const Value column = at.coordinate(rank - 1);
  return column - at.coordinate(rank - 2);
}

/// The current element of `matrices`, if it is on the diagonal `edge` or on the chosen side of it, or else
/// zero.
inline Value triangle(Expression& at, const View& matrices, bool is_upper, Value edge) {
  const Value diagonal = above_diagonal(at, matrices.rank());
  const Value is_kept = is_upper ? diagonal >= edge : diagonal <= edge;
  return where(is_kept, at.read(matrices), 0);
}

}  // namespace pumice::ops
