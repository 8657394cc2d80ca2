#pragma once

#include "base/digest.h"
#include "cpu/ports/port_code.h"
#include "cpu/simd/multiply.h"

namespace pumice::cpu {

/// The operand of a product that is read as vectors, from a port of (batch, column, k). It is always packed:
/// once and for all if it is weights that do not change, and otherwise a block at a time, by the thread that
/// uses it.
class PanelOperand {
 public:
  struct Form {
    simd::Multiplier multiplier;
    /// The most that one block has.
    int64_t columns;
    int64_t depth;
    /// How much of k a thread keeps packed. With all of it, its tasks share what has the same columns.
    int64_t held_depth;
  };

  PanelOperand(const graph::Port& port, const Form& form, Signature& signature);

  /// Roughly the cycles that packing `elements` takes.
  int64_t cycles(int64_t elements) const { return code_.cycles(elements); }
  /// All of it, packed, if it is kept from one launch to the next.
  const std::byte* find_kept(const Launch& launch) const;

  class Reader {
   public:
    Reader(const PanelOperand& operand, const std::byte* kept, const Launch& launch, Scratch& scratch);

    /// `columns` begins at a multiple of the panels' width. Valid until the next call.
    simd::Panels get(int64_t batch, Range columns, Range depth);
    void foresee(int64_t batch, Range columns, Range depth, simd::Fetcher& fetcher);
    /// Packs panels that have room for `panel_depth`.
    void pack(int64_t batch, Range columns, Range depth, std::byte* out, int64_t panel_depth);

   private:
    bool holds(int64_t batch, Range columns, Range depth) const;

    const PanelOperand& operand_;
    PortRunner runner_;
    const std::byte* kept_;
    std::byte* block_;
    /// Values on their way to being paired.
    std::byte* unpaired_;
    Region held_{Range{0, 0}};
  };

 private:
  /// Of a packed copy with `depth` rows in each panel.
  int64_t panel_bytes(int64_t depth) const {
    return form_.multiplier.steps_in(depth) * width_ * size_of(form_.multiplier.sums());
  }
  int64_t offset_in_kept(int64_t batch, int64_t column, int64_t k) const;

  Form form_;
  Dims sizes_;
  int64_t width_;
  PortCode code_;
  /// Set if it may be weights.
  std::optional<Digest> layout_;
};

}  // namespace pumice::cpu
