#pragma once

#include <optional>

#include "ops/linear_algebra/matrices.h"

namespace pumice::ops::linalg {

struct Eigensystem {
  /// (matrix, number)
  View values;
  /// (matrix, row, number)
  std::optional<View> vectors;
};

/// Of real symmetric matrices that have only a diagonal, (matrix, row), and the `couplings` next to it. They
/// must be larger than a leaf. The values ascend, and the `skipped` lowest are left out.
Eigensystem tridiagonal_eigensystem(Stream& stream, const View& diagonal, const View& couplings,
                                    int64_t skipped, bool wants_vectors);

}  // namespace pumice::ops::linalg
