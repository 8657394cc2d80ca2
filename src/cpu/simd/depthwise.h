#pragma once

#include <cstdint>
#include <span>

namespace pumice::cpu::simd {

/// A line of outputs in each of some planes. Planes lie side by side, `pitch` of them for each position or
/// tap, and whole vectors of them are read and written.
struct PlaneLine {
  float* pixels;
  /// From a window's first pixel to each of its taps, and to the next window.
  std::span<const int64_t> taps;
  int64_t stride;
  float* weights;
  float* outputs;
  int64_t length;
  int64_t planes;
  int64_t pitch;
};

/// Sets the outputs.
void filter_planes(const PlaneLine& line);
/// Adds to each weight the sum of the outputs times its pixels.
void correlate_planes(const PlaneLine& line);

}  // namespace pumice::cpu::simd
