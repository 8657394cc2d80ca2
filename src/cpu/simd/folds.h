#pragma once

#include "graph/node.h"

namespace pumice::cpu::simd {

/// What a reducer takes. Only ArgMax and ArgMin have keys.
struct Terms {
  const void* values;
  const void* keys;
  int64_t rows;
  int64_t columns;
  /// In elements, from one row to the next, or from one column to the next if rows lie side by side.
  int64_t pitch;
};

/// A reducer's one or two results, for each row.
struct Totals {
  void* first;
  void* second;
};

/// One reducer, on one type. Wherever rows lie side by side, there is room for whole vectors of them.
struct Folder {
  /// For terms whose columns lie side by side, and for those whose rows do.
  void (*along)(const Terms& terms, const Totals& out);
  void (*across)(const Terms& terms, const Totals& out);
  /// Adds to the totals of `seen` columns those of `added` more.
  void (*merge)(const Totals& totals, const Totals& more, int64_t rows, int64_t seen, int64_t added);
};

Folder folder(graph::Reducer reducer, DType values, DType keys);

struct DotRows {
  const std::byte* first;
  /// In bytes.
  int64_t pitch;
};

struct Dots {
  DotRows matrix;
  /// Usually one row, over and over.
  DotRows vector;
  int64_t rows;
  int64_t columns;
  /// The products are rounded, and each block of this many is summed as a Folder sums `along` a row.
  int64_t block_columns;
  float* sums;
};

using DotRoutine = void (*)(const Dots& dots);
/// Null unless both are floats that the processor widens to float32 by itself.
DotRoutine dot_routine(DType matrix, DType vector);

}  // namespace pumice::cpu::simd
