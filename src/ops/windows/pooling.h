#pragma once

#include <optional>

#include "ops/windows/sliding.h"

namespace pumice::ops {

// Pooling runs over the last dimensions. The output's shape says how many windows there are, so the
// last ones may hang over the edge.

/// An index is the row-major position, within the pooled dimensions, of the element that was taken.
void max_pool(Stream& stream, const Dims& window, const Sliding& sliding, const View& out,
              const View& indices, const View& input);
void max_pool_backward(Stream& stream, const Dims& window, const Sliding& sliding, const View& input_gradient,
                       const View& output_gradient, const View& indices);

struct AveragePool {
  int rank;
  /// If empty, the pooling is adaptive: windows divide the input as evenly as they can.
  Dims window;
  Dims stride;
  Dims padding;
  bool counts_padding = true;
  /// Replaces the count of a window's elements.
  std::optional<int64_t> divisor;
  /// If empty, it equals the padding at the start.
  Dims end_padding;
  /// If empty, it is 1. The backward pass takes no other.
  Dims dilation;
};

void average_pool(Stream& stream, const AveragePool& pool, const View& out, const View& input);
void average_pool_backward(Stream& stream, const AveragePool& pool, const View& input_gradient,
                           const View& output_gradient);

/// The norm of each window.
void norm_pool(Stream& stream, const Dims& window, const Sliding& sliding, double order, const View& out,
               const View& input);

/// Divides each element by `(bias + scale * squares) ^ power`, where `squares` is the sum over its window.
struct ResponseNorm {
  int dim;
  int64_t window;
  double bias;
  double scale;
  double power;
};
void local_response_norm(Stream& stream, const ResponseNorm& norm, const View& out, const View& input);

}  // namespace pumice::ops
