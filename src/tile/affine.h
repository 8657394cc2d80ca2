#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/dims.h"

namespace pumice::tile {

// Integer arithmetic that throws InvalidArgument rather than overflow.
int64_t checked_sum(int64_t a, int64_t b);
int64_t checked_product(int64_t a, int64_t b);

int64_t floor_quotient(int64_t value, int64_t divisor);
inline int64_t ceil_quotient(int64_t value, int64_t divisor) { return -floor_quotient(-value, divisor); }

/// Both ends are inside it.
struct Range {
  int64_t low = 0;
  int64_t high = 0;

  int64_t size() const { return high - low + 1; }
  bool operator==(const Range&) const = default;
};

/// From zero, with each of these sizes.
std::vector<Range> box_of(const Dims& sizes);

/// `offset + weights · variables`. Variables past the last weight have none.
struct Affine {
  std::vector<int64_t> weights;
  int64_t offset = 0;

  static Affine variable(size_t number);

  int64_t weight(size_t variable) const { return variable < weights.size() ? weights[variable] : 0; }
  /// The variables that it depends on.
  std::vector<size_t> variables() const;
  /// Adds `factor * other`.
  Affine& add(const Affine& other, int64_t factor = 1);
  /// With `values[v]` in place of each variable `v`.
  Affine substitute(std::span<const Affine> values) const;
  /// Its lowest and highest values, taking the variables past `box` as zero.
  Range range_over(std::span<const Range> box) const;

  bool operator==(const Affine& other) const;
};

/// `0 <= value < extent`.
struct Constraint {
  Affine value;
  int64_t extent;

  bool holds_throughout(std::span<const Range> box) const;
};

/// Shrinks `box` without losing a point that meets `constraints`. Those with variables past `box` are passed
/// over. Returns false if it finds that there is no such point, which it always does for a box of one point.
bool tighten(std::vector<Range>& box, std::span<const Constraint> constraints);

}  // namespace pumice::tile
