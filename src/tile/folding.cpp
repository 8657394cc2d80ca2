// Constants are worked out on the host, because sizes and subscripts are made of them.

#include <algorithm>
#include <cmath>

#include "tile/builtins.h"

namespace pumice::tile {
namespace {

int64_t bits(double x) { return static_cast<int64_t>(x); }
double shifted(double x, double count) { return std::floor(std::ldexp(x, static_cast<int>(count))); }
bool is_shift(double count) { return count >= 0 && count < 64; }

struct Folding {
  std::string_view name;
  double (*value)(double a, double b, double c);
};

#define PUMICE_FOLD(name, value)                                                               \
  {name, []([[maybe_unused]] double a, [[maybe_unused]] double b, [[maybe_unused]] double c) { \
     return static_cast<double>(value);                                                        \
   }}

constexpr Folding kFoldings[] = {
    PUMICE_FOLD("add", a + b),
    PUMICE_FOLD("sub", a - b),
    PUMICE_FOLD("mul", a* b),
    PUMICE_FOLD("div", a / b),
    PUMICE_FOLD("neg", -a),
    PUMICE_FOLD("ident", a),
    PUMICE_FOLD("eq", a == b),
    PUMICE_FOLD("ne", a != b),
    PUMICE_FOLD("lt", a < b),
    PUMICE_FOLD("le", a <= b),
    PUMICE_FOLD("gt", a > b),
    PUMICE_FOLD("ge", a >= b),
    PUMICE_FOLD("as_bool", a != 0),
    PUMICE_FOLD("bitwise_and", bits(a) & bits(b)),
    PUMICE_FOLD("bitwise_or", bits(a) | bits(b)),
    PUMICE_FOLD("bitwise_xor", bits(a) ^ bits(b)),
    PUMICE_FOLD("bitwise_not", ~bits(a)),
    PUMICE_FOLD("shift_left", is_shift(b) ? shifted(a, b) : 0),
    PUMICE_FOLD("shift_right", shifted(a, is_shift(b) ? -b : -63)),
    PUMICE_FOLD("where", a != 0 ? b : c),
    PUMICE_FOLD("minimum", std::isnan(a) || a < b ? a : b),
    PUMICE_FOLD("maximum", std::isnan(a) || a > b ? a : b),
    PUMICE_FOLD("relu", a < 0 ? 0 : a),
    PUMICE_FOLD("reciprocal", 1 / a),
    PUMICE_FOLD("sigmoid", 1 / (1 + std::exp(-a))),
    PUMICE_FOLD("pow", std::pow(a, b)),
    PUMICE_FOLD("abs", std::abs(a)),
    PUMICE_FOLD("floor", std::floor(a)),
    PUMICE_FOLD("ceil", std::ceil(a)),
    PUMICE_FOLD("round", std::round(a)),
    PUMICE_FOLD("sqrt", std::sqrt(a)),
    PUMICE_FOLD("exp", std::exp(a)),
    PUMICE_FOLD("log", std::log(a)),
    PUMICE_FOLD("sin", std::sin(a)),
    PUMICE_FOLD("cos", std::cos(a)),
    PUMICE_FOLD("tan", std::tan(a)),
    PUMICE_FOLD("asin", std::asin(a)),
    PUMICE_FOLD("acos", std::acos(a)),
    PUMICE_FOLD("atan", std::atan(a)),
    PUMICE_FOLD("sinh", std::sinh(a)),
    PUMICE_FOLD("cosh", std::cosh(a)),
    PUMICE_FOLD("tanh", std::tanh(a)),
};

#undef PUMICE_FOLD

}  // namespace

std::optional<double> fold(Elementwise function, std::span<const double> operands) {
  const auto* const row = std::ranges::find(kFoldings, function->name, &Folding::name);
  if (row == std::end(kFoldings)) return std::nullopt;
  return row->value(operands.front(), operands[operands.size() / 2], operands.back());
}

}  // namespace pumice::tile
