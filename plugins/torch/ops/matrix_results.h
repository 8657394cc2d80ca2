#pragma once

#include <ATen/native/LinearAlgebraUtils.h>

#include "bridge.h"
#include "ops/linear_algebra/matrices.h"

// PyTorch's conventions in linear algebra, which are LAPACK's.

namespace pumice::pytorch {

namespace linalg = ops::linalg;

inline Tensor empty_by_columns(at::IntArrayRef sizes, const at::TensorOptions& options) {
  return at::empty_strided(sizes, at::native::batched_matrix_contiguous_strides(sizes, /*f_contig=*/true),
                           options);
}

/// One number for each matrix, or a vector of them.
inline Tensor empty_for_each_matrix(const Tensor& matrices, at::ScalarType type = at::kInt,
                                    std::optional<int64_t> length = {}) {
  at::DimVector sizes(matrices.sizes().slice(0, matrices.dim() - 2));
  if (length) sizes.push_back(*length);
  return at::empty(sizes, matrices.options().dtype(type));
}

/// The core works from the left, and on lower triangles. Transposing turns the other cases into those.
inline View on_the_left(const Tensor& matrices, bool is_already) {
  return is_already ? view_of(matrices) : linalg::transposed(view_of(matrices));
}

/// Waits for the device, and raises what PyTorch's function `name` does.
inline void check_info(const Tensor& info, std::string_view name) {
  at::_linalg_check_errors(info, name, info.dim() == 0);
}

}  // namespace pumice::pytorch
