#pragma once

#include <cstdint>

#include "base/dims.h"
#include "base/dtype.h"
#include "cpu/simd/fetcher.h"

namespace pumice::cpu::simd {

/// The operand whose elements are broadcast, one at a time. Any strided or sliding view has this form, so it
/// can be read where it lies: element (row, k) is `base[offsets[row] + steps[k]]`.
struct Rows {
  const void* base;
  const int64_t* offsets;
  const int64_t* steps;
};

/// The operand that is read as vectors, in panels of `panel_width` columns. Within a panel, element (column,
/// k) is at `column + k * stride`, or with `steps`, at `column + steps[k]`. The last vector may be read
/// whole.
struct Panels {
  const void* base;
  int64_t panel_stride;
  int64_t stride;
  const int64_t* steps = nullptr;
};

/// `sums[row * pitch + column]` becomes, or grows by, the sum over k of the operands' products, which is
/// taken in order from zero. Whole vectors are written.
struct Block {
  Rows a;
  Panels b;
  void* sums;
  int64_t pitch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool accumulates = false;
};

/// The microkernels for one type of operand.
struct Multiplier {
  void (*multiply)(const Block& block, Fetcher& fetcher);
  /// What operands are packed as. If that has 16 bits, each element of a Block is a pair of neighbours along
  /// k, and its depth counts those.
  DType packed;
  int64_t vector_width;
  int64_t panel_width;
  /// The rows that the widest microkernel takes.
  int64_t tile_rows;
  /// Operands are padded with zeros to a multiple of this much of k.
  int64_t depth_granule;
  /// Roughly the multiply-adds that it does in a cycle.
  int64_t speed;
  /// It may read and write rows up to a multiple of this, and needs its rows evenly spaced if that is not 1.
  int64_t row_granule = 1;

  bool takes_pairs() const { return size_of(packed) == 2; }
  DType sums() const { return arithmetic_type(packed); }
  /// The elements that `depth` of k makes.
  int64_t steps_in(int64_t depth) const { return takes_pairs() ? round_up(depth, depth_granule) / 2 : depth; }
};

Multiplier multiplier(DType operands);

/// Does `rounds` of multiply-adds that touch no memory, and gives how many floating-point operations that
/// was.
int64_t exercise_multiply_adds(int64_t rounds);

}  // namespace pumice::cpu::simd
