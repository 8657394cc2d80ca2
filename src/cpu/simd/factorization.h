#pragma once

#include <array>
#include <cstdint>

#include "graph/families.h"

namespace pumice::cpu::simd {

/// Matrices side by side: either one, or one for each lane of a vector. With `width` of them, element (row,
/// column) of matrix `i` is at `column * pitch + row * width + i` of each part. Every column ends at the end
/// of an aligned vector, and the whole of its first vector can be read and written.
struct Stack {
  /// The imaginary part is null if there is none.
  std::array<void*, 2> parts{};
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t pitch = 0;
};

/// What a graph::Factorization's ports load and store.
struct Factoring {
  graph::Factorization::Method method;
  /// Of the parts.
  DType type;
  int width;
  Stack matrix;
  Stack beside;
  /// Like `matrix`, for a second result, or as room to work in. Orthogonalize can do without.
  Stack second;
};

void factor(const Factoring& factoring);

}  // namespace pumice::cpu::simd
