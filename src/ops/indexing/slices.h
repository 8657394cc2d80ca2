#pragma once

#include "ops/indexing/indexing.h"

namespace pumice::ops {

/// `view`, with `count` dimensions of size 1 inserted before `dim`.
inline View with_ones(View view, int dim, int count) {
  for (int added = 0; added < count; ++added) view = view.repeat(dim, 1);
  return view;
}

/// `view`, with dimensions of size 1 at its end until it has `rank`.
inline View padded_to_rank(const View& view, int rank) {
  return with_ones(view, view.rank(), rank - view.rank());
}

/// Whole slices of a tensor along `dim`, as `gather` and `scatter` take them.
struct Slices {
  Slices(const View& whole, int dim, const View& indices)
      : elements(with_ones(whole.select(dim, 0), dim, indices.rank())
                     .expand(whole.shape.slice(0, dim) + indices.shape + whole.shape.from(dim + 1))),
        subscript{padded_to_rank(indices, elements.rank() - dim), whole.shape[dim], whole.strides[dim]} {}

  /// A new contiguous tensor of them.
  View gathered(Stream& stream, std::string_view name) const {
    View out = empty(stream, elements.dtype, elements.shape);
    gather(stream, name, out, elements, {&subscript, 1});
    return out;
  }

  /// Has the shape of the indices in place of `dim`.
  View elements;
  Subscript subscript;
};

}  // namespace pumice::ops
