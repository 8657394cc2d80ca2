#pragma once

#include "ops/quantized/quantized.h"

namespace pumice::ops {

inline Value shifted_right(Value bits, Value count) {
  return Expression::apply(graph::Op::ShiftRight, {bits, count});
}

/// Element `index` of the vector `table`, which must have one.
Value entry(Expression& at, const View& table, Value index);

/// A quantised matrix as views of one shape: its rows, and then its depth, cut into as many dimensions as the
/// planes and the groups need between them.
class Unpacking {
 public:
  /// A plane: the word that holds each element's field, and the field's lowest bit.
  struct Field {
    View words;
    View shifts;
    int bits;
  };

  /// Words have as many bytes as alignment allows, up to `widest_word`.
  Unpacking(const Quantized& weights, int64_t widest_word);

  const Quantized& weights() const { return weights_; }
  const std::vector<Field>& fields() const { return fields_; }
  const Dims& cuts() const { return cuts_; }

  /// `matrix`, whose second dimension is the depth, with that cut.
  View cut(const View& matrix) const;
  /// Likewise for a view that a GroupReader takes.
  View spread(const View& by_group) const;

 private:
  const Quantized& weights_;
  std::vector<Field> fields_;
  Dims cuts_;
};

/// Writes the expressions for elements. Those that share a word or a group share its reads.
class Unpacker {
 public:
  /// Takes a view of the Unpacking's shape to the part of it that the port visits.
  using Placement = std::function<View(const View&)>;
  /// The port's first dimension visits this row, if it is `valid`, in place of each in turn.
  struct ChosenRow {
    Value number;
    Value valid;
  };

  Unpacker(const Unpacking& unpacking, Expression& at, std::optional<ChosenRow> row = std::nullopt)
      : unpacking_(unpacking), at_(at), row_(row) {}

  /// In float32.
  Value element(const Placement& place);

 private:
  Value read(const View& whole, const Placement& place, std::optional<Value> shift = std::nullopt);
  Value level(const Placement& place);
  const Affine& affine(const Placement& place);

  const Unpacking& unpacking_;
  Expression& at_;
  std::optional<ChosenRow> row_;
  std::vector<std::pair<View, Value>> reads_;
  /// By the number of the first group that a placement visits.
  std::vector<std::pair<int64_t, Affine>> affines_;
};

}  // namespace pumice::ops
