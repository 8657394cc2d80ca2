#pragma once

#include "cpu/ports/port_code.h"
#include "cpu/simd/multiply.h"

namespace pumice::cpu {

// The axes of an operand, after its batch.
inline constexpr int kRow = 1;
inline constexpr int kDepth = 2;

/// The access that `port` yields as it is, if that is all that it does.
const graph::Access* plain_read(const graph::Port& port);

/// The type in which to multiply what `port` yields. Integers may go back to the type that they were widened
/// from, because their sums are exact.
DType operand_type(const graph::Port& port);

/// The operand of a product whose elements are broadcast, from a port of (batch, row, k). It is read where it
/// lies if it can be, and is otherwise packed a block at a time.
class RowOperand {
 public:
  struct Form {
    simd::Multiplier multiplier;
    /// The most that one block has.
    int64_t rows;
    int64_t depth;
    /// Whether each element is read so often that a scattered operand is worth packing.
    bool is_reused;
  };

  RowOperand(const graph::Port& port, const Form& form, Signature& signature);

  /// Roughly the cycles that getting `elements` takes.
  int64_t cycles(int64_t elements) const { return is_in_place_ ? 0 : code_.cycles(elements); }

  class Reader {
   public:
    Reader(const RowOperand& operand, const Launch& launch, Scratch& scratch);

    /// Valid until the next call.
    simd::Rows get(int64_t batch, Range rows, Range depth);
    void foresee(int64_t batch, Range rows, Range depth, simd::Fetcher& fetcher) {
      runner_.foresee({Range::only(batch), rows, depth}, fetcher);
    }

   private:
    /// The offset of each index in `range` of an axis.
    void list_offsets(int axis, Range range, int64_t* out) const;

    const RowOperand& operand_;
    PortRunner runner_;
    /// The tensor's first element, or the packed block.
    std::byte* base_;
    std::span<int64_t> offsets_;
    std::span<int64_t> steps_;
    Range listed_depth_{0, 0};
  };

 private:
  Form form_;
  /// Of the packed block, in the type that it is packed as.
  Dims strides_;
  PortCode code_;
  bool is_in_place_;
};

}  // namespace pumice::cpu
