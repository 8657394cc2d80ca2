#pragma once

#include <cstring>

#include "cpu/kernels/product/blocking.h"
#include "cpu/kernels/product/row_operand.h"

/// What attention's passes share. They work on square tiles of scores, one of whose sides runs along vectors.
/// The operand of that side is packed once for all tiles, and the other is read where it lies.
namespace pumice::cpu::attention {

inline constexpr int64_t kSide = 64;

/// A buffer whose second axis runs along vectors, and one whose third does.
inline const Exchange kBySecond{DType::F32, {0, 1, kSide}};
inline const Exchange kByThird{DType::F32, {0, kSide, 1}};

/// Zeroed, because lanes past a ragged edge are multiplied too, which takes far longer if they are subnormal.
inline float* take_zeroed(Scratch& scratch, int64_t count) {
  const std::span<float> buffer = scratch.take<float>(count);
  std::ranges::fill(buffer, 0);
  return buffer.data();
}

/// An operand of (batch, row, k), read a tile at a time.
inline RowOperand row_operand(const graph::Port& port, int64_t rows, int64_t depth, Signature& signature) {
  return {port, {simd::multiplier(DType::F32), rows, std::min(depth, kLongestRun), false}, signature};
}

class Products {
 public:
  struct Matrix {
    float* first;
    int64_t pitch = kSide;
  };

  /// `sums[row][column]` becomes, or grows by, the sum over `depth` of `a[row][k] * b[k][column]`.
  void multiply(RowOperand::Reader& a, int64_t batch, Range rows, Range depth, Matrix b, int64_t columns,
                Matrix sums, bool accumulates) {
    for (int64_t k = 0; k < depth.size(); k += kLongestRun) {
      const Range run = depth.from(depth.begin + k, kLongestRun);
      multiply(a.get(batch, rows, run), rows.size(), run.size(), {b.first + k * b.pitch, b.pitch}, columns,
               sums, accumulates || k > 0);
    }
  }
  void multiply(const simd::Rows& a, int64_t rows, int64_t depth, Matrix b, int64_t columns, Matrix sums,
                bool accumulates) {
    multiplier_.multiply({a,
                          {b.first, multiplier_.panel_width, b.pitch},
                          sums.first,
                          sums.pitch,
                          rows,
                          columns,
                          depth,
                          accumulates},
                         fetcher);
  }

  simd::Fetcher fetcher;

 private:
  simd::Multiplier multiplier_ = simd::multiplier(DType::F32);
};

}  // namespace pumice::cpu::attention
