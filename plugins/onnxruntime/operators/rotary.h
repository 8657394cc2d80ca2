#pragma once

#include "call.h"
#include "ops/indexing/indexing.h"

namespace pumice::onnx {

/// A rotary position embedding.
struct Rotation {
  /// (batch, position, angle), or else a row of angles for each of `positions`.
  View cosines;
  View sines;
  /// Broadcasts to (batch, position).
  std::optional<View> positions;
  /// The features that turn. The rest are copied.
  int64_t width;
  /// Whether the two features of a pair are neighbours, and not half of the width apart.
  bool is_interleaved;
};

/// `x` and `out` are by heads. The subscripts move each store, as in `ops::scatter`.
void rotate(const Call& call, const Rotation& rotation, const View& out, const View& x,
            std::span<const ops::Subscript> subscripts = {});

/// `positions`, which is (batch, position), as a subscript for `dim` of `table` that broadcasts to heads.
ops::Subscript row_at(const View& positions, const View& table, int dim);

/// For (batch, position): the `count` positions that follow the first element of `first`.
View counting_from(const Call& call, const View& first, int64_t count);

}  // namespace pumice::onnx
