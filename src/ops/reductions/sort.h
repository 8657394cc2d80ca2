#pragma once

#include "ops/map.h"

/// Orders are total, as in PyTorch: NaN comes after every number.
namespace pumice::ops {

/// A stable sort along `dim`. `indices` says where each value came from. Outputs that are shorter than the
/// input along `dim` get the start of the result.
void sort(Stream& stream, const View& values, const View& indices, const View& input, int dim,
          bool descending);

/// For each of `values`, how many elements of its row of `sorted` come before it, or with `counts_equal`, do
/// not come after it. `sorted` is one row for all, or has the leading dimensions of `values`.
void search_sorted(Stream& stream, const View& out, const View& sorted, const View& values,
                   bool counts_equal);

}  // namespace pumice::ops
