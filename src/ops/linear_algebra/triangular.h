#pragma once

#include "ops/linear_algebra/matrices.h"

namespace pumice::ops::linalg {

/// Half of each square matrix. The other half is never used.
struct Triangle {
  Triangle transposed() const { return {linalg::transposed(matrix), !is_upper, has_unit_diagonal}; }

  View matrix;
  bool is_upper = false;
  /// Whether its diagonal counts as ones.
  bool has_unit_diagonal = false;
};

/// Solves `a out = b`. The batches broadcast to that of `out`. A zero on the diagonal gives infinities or
/// NaN.
void solve_triangular(Stream& stream, std::string_view name, const View& out, const Triangle& a,
                      const View& b);
/// Likewise, as new matrices.
View solved(Stream& stream, std::string_view name, const Triangle& a, const View& b);

}  // namespace pumice::ops::linalg
