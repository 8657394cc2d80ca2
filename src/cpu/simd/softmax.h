#pragma once

#include <cstdint>

namespace pumice::cpu::simd {

/// A softmax that meets its logits a block at a time (Milakov and Gimelshein, 2018). In every array the rows
/// lie side by side, `pitch` of them for each column or feature, and whole vectors of them are read and
/// written.
struct RunningSoftmax {
  float* largest;
  float* total;
  /// The weighted sums so far.
  float* results;
  int64_t features;
  int64_t rows;
  int64_t pitch;
};

/// Turns logits into weights, which it multiplies by any `factors`, and rescales all that came before.
void soften(const RunningSoftmax& softmax, float* logits, const float* factors, int64_t columns);

/// Divides the results by the totals, and leaves their logarithms in `total`. A row that was wholly
/// masked gives zeros.
void finish(const RunningSoftmax& softmax);

/// The largest logit of a row, and the sum of its weights.
struct RowSoftmax {
  float largest;
  float total;
};

/// Turns the logits of one row into weights, of which the largest is 1. There is room for whole vectors of
/// them.
RowSoftmax soften_row(float* logits, int64_t count);

}  // namespace pumice::cpu::simd
