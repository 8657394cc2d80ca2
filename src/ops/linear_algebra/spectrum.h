#pragma once

#include <optional>

#include "ops/linear_algebra/matrices.h"

/// A leaf takes Jacobi's method. A larger matrix is condensed to a few diagonals, and then divided and
/// conquered. The values of a matrix that is not finite are NaN.
namespace pumice::ops::linalg {

/// The ascending eigenvalues of the Hermitian matrices of which `a` has the lower half, or the upper, and
/// their eigenvectors as columns.
void eigh(Stream& stream, const View& values, const std::optional<View>& vectors, const View& a,
          bool is_upper = false);

/// Of `a = U diag(values) V*`. Each has a vector for each value, or is square.
struct SingularVectors {
  View u;
  View v_adjoint;
};

/// The values descend.
void svd(Stream& stream, const View& values, const std::optional<SingularVectors>& vectors, const View& a);

}  // namespace pumice::ops::linalg
