#pragma once

#include "ops/linear_algebra/matrices.h"

namespace pumice::ops::linalg {

/// The eigensystems of `diag(poles) + weights weightsᵀ`, in a number of nodes that depends only on the dtype.
/// Both are (matrix, number). The poles are at most about 4, and the weights' squares add up to at most 2.
///
/// LAPACK sets aside equal poles and vanishing weights, which makes shapes depend on the numbers. Here the
/// poles are nudged apart and the weights are raised, each by less than a rounding. Every eigenvalue is then
/// a root between two poles, which bisection finds as an offset from the nearer one.
class RankOneUpdate {
 public:
  RankOneUpdate(Stream& stream, const View& poles, const View& weights);

  /// They ascend.
  const View& values() const { return values_; }
  /// Some of them, as (matrix, value, pole).
  View vectors(int64_t first, int64_t count) const;

 private:
  /// A position beside a pole. Its nudge is kept apart, or it would round away.
  struct Nudged {
    View place;
    View nudge;
  };

  View column_like_poles() const { return empty(stream_, poles_.place.dtype, poles_.place.shape); }
  /// From `origin`, whose number is the row, to the pole of the current column.
  Value distance_from(Expression& at, const Nudged& origin) const;
  /// Adds up each pole's squared weight over `distance`, for each root.
  void sum_over_poles(const Load& distance, const Store& finish) const;
  void bisect(const View& sides, View high);

  Stream& stream_;
  Nudged poles_;
  Nudged sorted_;
  View weights_;
  View squares_;
  /// (matrix, root, pole), from the root's nearer pole, and positive on the root's side of that.
  View distances_;
  /// Of each root from its nearer pole.
  View offsets_;
  View values_;
};

/// Drops an element of a unit vector whose square would be subnormal, which slows some processors.
Value flushed(Value element);

}  // namespace pumice::ops::linalg
