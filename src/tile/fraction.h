#pragma once

#include <string_view>

#include "tile/affine.h"

namespace pumice::tile {

/// A polynomial's value, in lowest terms.
struct Fraction {
  Affine numerator;
  /// Positive.
  int64_t denominator = 1;

  /// For the operators of a polynomial that has been checked to be affine. Throws InvalidArgument for a
  /// division by zero.
  static Fraction apply(std::string_view function, std::span<const Fraction> operands);
};

}  // namespace pumice::tile
