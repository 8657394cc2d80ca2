#pragma once

#include "bridge.h"
#include "ops/indexing/indexing.h"

// PyTorch's ways to name elements by index, as the core's gather and scatter take them.

namespace pumice::pytorch {

struct Subscripted {
  /// Has the shape of the selection, and stands still along the indexed dimensions.
  View elements;
  std::vector<ops::Subscript> subscripts;
};

using Indices = std::vector<std::optional<Tensor>>;

/// `self[indices]`. A mask among them waits for the device.
Subscripted apply_indices(const Tensor& self, const Indices& given);

/// A selection of `shape` in which `indices` gives the coordinate along `dim`.
inline Subscripted subscript_along(View view, int dim, const View& indices, const Dims& shape) {
  const ops::Subscript subscript{indices, view.shape[dim], view.strides[dim]};
  view.shape = shape;
  view.strides[dim] = 0;
  return {std::move(view), {subscript}};
}

/// The vector `index`, shaped to broadcast along `dim` of `self`.
inline View vector_along(const Tensor& index, int dim, const Tensor& self) {
  View indices = at_least_1d(index);
  while (indices.rank() < self.dim() - dim) indices = indices.repeat(1, 1);
  return indices;
}

}  // namespace pumice::pytorch
