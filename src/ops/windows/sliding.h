#pragma once

#include <optional>
#include <vector>

#include "ops/map.h"

namespace pumice::ops {

/// How a window slides over the last dimensions of a tensor. Each field has a value for each of them.
struct Sliding {
  Dims stride;
  Dims padding;
  Dims dilation;

  int rank() const { return stride.size(); }
  /// Throws InvalidArgument unless all fields have `rank` values, in their ranges.
  void check(std::string_view name, int rank) const;
};

/// A tensor (..., x) seen as (..., position, tap), with one of each for every sliding dimension. It is a
/// view: nothing is copied, and the padding is a guard on the read.
class SlidingView {
 public:
  SlidingView(const View& source, const Sliding& sliding, const Dims& positions, const Dims& taps);

  const Dims& shape() const { return elements_.shape; }
  /// Whether the current tap is in the tensor. Nothing if every tap is.
  std::optional<Value> inside(Expression& at) const;
  /// Zero in the padding.
  Value read(Expression& at) const { return at.read(elements_, {.guard = inside(at), .bounds = span_}); }

 private:
  struct Bound {
    View coordinate;
    int64_t size;
  };

  View elements_;
  graph::ByteRange span_;
  std::vector<Bound> bounds_;
};

/// The view of SlidingView alone. It hangs over the edges of `source` where there is padding.
View slide(View source, const Sliding& sliding, const Dims& positions, const Dims& taps);

/// `both & condition`, where an absent `both` is true.
inline Value also(const std::optional<Value>& both, Value condition) {
  return both ? *both & condition : condition;
}

}  // namespace pumice::ops
