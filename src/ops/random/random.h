#pragma once

#include "ops/map.h"

namespace pumice::ops {

/// Names a Philox sequence. An element's bits depend on this and on its row-major position alone, so
/// they are the same on every device and for any strides.
struct Draw {
  /// How far each operation moves its generator's offset.
  static constexpr uint64_t kAdvance = 4;

  uint64_t seed;
  uint64_t offset;
};

/// In [0, 1), for each element of `shape`. `type` is float32 or float64.
Value random_unit(Expression& at, const Dims& shape, Draw draw, DType type = DType::F32);

/// Whether dropout keeps the current element of `shape`, and what it multiplies the kept ones by.
Value is_kept(Expression& at, const Dims& shape, double probability, Draw draw);
inline double dropout_scale(double probability) { return probability < 1 ? 1 / (1 - probability) : 0; }

/// In [low, high).
void uniform(Stream& stream, const View& out, double low, double high, Draw draw);
void normal(Stream& stream, const View& out, double mean, double deviation, Draw draw);
/// `low` and the `count - 1` integers after it. A count of zero stands for 2^64.
void random_integers(Stream& stream, const View& out, int64_t low, uint64_t count, Draw draw);
/// Zeroes each element with `probability`, and scales the rest to keep the mean.
void dropout(Stream& stream, const View& out, const View& kept, const View& input, double probability,
             Draw draw);

}  // namespace pumice::ops
