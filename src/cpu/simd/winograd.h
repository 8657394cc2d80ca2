#pragma once

#include <cstdint>

namespace pumice::cpu::simd {

/// Squares of float32 with channels innermost. Strides count elements.
struct Squares {
  float* first;
  int64_t y_stride;
  int64_t x_stride;
  /// To the next square.
  int64_t stride;
};

/// Applies a matrix along both sides of `count` squares, to whole vectors of their channels.
using Transform = void (*)(const Squares& from, const Squares& to, int64_t count, int64_t channels);

/// Winograd's F(m×m, 3×3), after Lavin and Gray (2015). Each square of points is m + 2 wide.
struct Transforms {
  Transform pixels_to_points;
  Transform taps_to_points;
  Transform points_to_outputs;
  /// The transposes of the last two, which serve the filter's gradient.
  Transform outputs_to_points;
  Transform points_to_taps;
};

/// `m` is 2 or 4.
Transforms winograd_transforms(int m);

}  // namespace pumice::cpu::simd
