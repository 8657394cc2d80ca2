#include "tile/fraction.h"

#include "base/check.h"

namespace pumice::tile {
namespace {

Fraction in_lowest_terms(Affine numerator, int64_t denominator) {
  int64_t common = std::gcd(numerator.offset, denominator);
  for (const int64_t weight : numerator.weights) common = std::gcd(common, weight);
  if (denominator < 0) common = -common;
  numerator.offset /= common;
  for (int64_t& weight : numerator.weights) weight /= common;
  return {std::move(numerator), denominator / common};
}

Fraction times(const Fraction& value, int64_t numerator, int64_t denominator) {
  require(denominator != 0, "this divides by zero");
  return in_lowest_terms(Affine().add(value.numerator, numerator),
                         checked_product(value.denominator, denominator));
}

}  // namespace

Fraction Fraction::apply(std::string_view function, std::span<const Fraction> operands) {
  const Fraction& a = operands.front();
  const Fraction& b = operands.back();
  if (function == "neg") return times(a, -1, 1);
  if (function == "div") return times(a, b.denominator, b.numerator.offset);
  if (function == "mul") {
    return b.numerator.variables().empty() ? times(a, b.numerator.offset, b.denominator)
                                           : times(b, a.numerator.offset, a.denominator);
  }
  const int64_t sign = function == "sub" ? -1 : 1;
  return in_lowest_terms(Affine().add(a.numerator, b.denominator).add(b.numerator, sign * a.denominator),
                         checked_product(a.denominator, b.denominator));
}

}  // namespace pumice::tile
