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

}  // namespace pumice::cpu::simd
