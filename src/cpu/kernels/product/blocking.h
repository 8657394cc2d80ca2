#pragma once

#include "cpu/launch.h"
#include "cpu/simd/multiply.h"

namespace pumice::cpu {

/// A sum of products is taken in runs of at most this many, each from zero, which are then added in order.
/// That loses far less than one long chain does.
inline constexpr int64_t kLongestRun = 256;

/// How a product is divided. Only `run` and `slice_length` bear on the order of its sums, and they depend on
/// nothing but the sizes, whichever operand gives the rows.
struct Blocking {
  Blocking(int64_t batch_count, int64_t row_count, int64_t column_count, int64_t depth_count,
           const simd::Multiplier& multiplier, const Processor& processor);

  /// One thread's work at a time.
  struct Task {
    int64_t batch;
    int64_t slice;
    Range rows;
    Range columns;
    Range depth;
  };

  int64_t tasks() const { return batches * slices * column_blocks * row_blocks; }
  /// Neighbours have the same columns where they can.
  Task task(int64_t index) const;

  int64_t batches;
  Range rows;
  Range columns;
  Range depth;

  int64_t run;
  /// When the result is too small to share out, threads take slices of k, and their sums are added
  /// afterwards.
  int64_t slice_length;
  int64_t slices;

  /// The rows that are multiplied and then stored together.
  int64_t strip_rows;
  int64_t block_rows;
  int64_t block_columns;
  int64_t row_blocks;
  int64_t column_blocks;
  /// How much of k fits in the cache, packed, for a block's columns.
  int64_t held_depth;
};

}  // namespace pumice::cpu
