#pragma once

#include "ops/indexing/indexing.h"

/// Products of sparse and dense matrices. None stores a row for each entry. An entry that lies outside its
/// matrix gives an error at the next synchronisation.
namespace pumice::ops {

/// Where a sparse matrix's entries lie, as two vectors of integers. A place may be named more than once.
struct SparsePattern {
  View rows;
  View columns;
  /// Whether each row's entries are side by side, as in CSR.
  bool is_by_row = false;
};

/// `values`, laid out as `pattern`, times `dense`. Each row's terms are joined by Add, Max or Min, and a row
/// with none is zero.
void sparse_matmul(Stream& stream, const View& out, const SparsePattern& pattern, const View& values,
                   const View& dense, Combine combine = Combine::Add);

/// The elements of `a` times `b` that `pattern` names, as a vector.
void sampled_matmul(Stream& stream, const View& out, const SparsePattern& pattern, const View& a,
                    const View& b);

}  // namespace pumice::ops
