#pragma once

#include <cstdint>
#include <span>

#include "graph/families.h"

namespace pumice::cpu::simd {

/// Where a row keeps 16 neighbouring elements. The pieces that share their low bytes follow each other, from
/// the lowest field up.
struct PackedPiece {
  int32_t first_element;
  int32_t group;
  int32_t low_byte;
  int32_t high_byte;
  int32_t high_shift;
};

/// Some rows of a PackedProduct. Pitches are from one row, or one sample, to the next.
struct PackedRows {
  const graph::PackedProduct& format;
  std::span<const PackedPiece> pieces;
  int64_t rows;
  const uint8_t* low;
  int64_t low_pitch;
  const uint8_t* high;
  int64_t high_pitch;
  const float* levels;
  const float* scales;
  const float* offsets;
  int64_t groups;
  int64_t samples;
  const float* input;
  int64_t input_pitch;
  /// (sample, row)
  float* sums;
  int64_t sums_pitch;
};

/// Sets the sums. Their order depends on neither the number of rows nor that of samples.
void multiply_packed(const PackedRows& some);

}  // namespace pumice::cpu::simd
