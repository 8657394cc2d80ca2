#pragma once

#include "base/error.h"
#include "tile/affine.h"

namespace pumice::tile {

/// A box of loops that visits each solution of a contraction's constraints exactly once. It may visit other
/// points too, and those break some constraint.
struct Loops {
  /// Each is at least 2.
  Dims sizes;
  /// The first `kept` loops pick an element of the output, a different one at each point. The rest are
  /// aggregated.
  int kept = 0;
  /// Whether it is certain that there is no solution. Then nothing else here has a meaning.
  bool is_empty = false;
  /// Each index, in terms of the loops.
  std::vector<Affine> indices;
};

struct UnboundedIndex : InvalidArgument {
  explicit UnboundedIndex(size_t number) : InvalidArgument("an index is unbounded"), index(number) {}

  size_t index;
};

/// Finds loops for `indices` integers. The first `output_rank` constraints are the output's subscripts.
/// Throws UnboundedIndex, or InvalidArgument if the loops are too many or too long for a kernel.
Loops solve(size_t indices, std::vector<Constraint> constraints, size_t output_rank);

/// Whether two points of `loops` pick one element and both meet `constraints`, which are in terms of the
/// loops. Also true if a short search cannot rule that out.
bool may_collide(const Loops& loops, std::span<const Constraint> constraints);

}  // namespace pumice::tile
