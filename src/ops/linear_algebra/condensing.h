#pragma once

#include "ops/linear_algebra/qr.h"

/// Reflections from both sides that leave a real matrix with few diagonals. They take a few nodes for each
/// column, and pass over the rest of the matrix once for each reflector. Both take (matrix, row, column), of
/// several rows and as many columns, and overwrite it.
namespace pumice::ops::linalg {

/// `a = Q T Q*`, for a Hermitian `a`.
struct Tridiagonal {
  /// For all rows but the first.
  Reflectors q;
  View diagonal;
  View couplings;
};
Tridiagonal tridiagonalize(Stream& stream, const View& a);

/// `a = Q B Pᵀ`.
struct Bidiagonal {
  Reflectors q;
  /// For all rows but the first.
  Reflectors p;
  /// The diagonal, with the elements above it between its own.
  View staircase;
};
Bidiagonal bidiagonalize(Stream& stream, const View& a);

}  // namespace pumice::ops::linalg
