#include "tile/builtins.h"

#include <algorithm>
#include <cmath>

namespace pumice::tile {
namespace {

constexpr SpecialRow kSpecials[] = {
    {"as_float", Special::AsFloat, 2},        {"as_int", Special::AsInt, 2},
    {"as_uint", Special::AsUint, 2},          {"gather", Special::Gather, 2},
    {"scatter", Special::Scatter, 3},         {"shape", Special::Shape, 1},
    {"reshape", Special::Reshape, 1, true},   {"index", Special::Index, 2},
    {"builtin_softmax", Special::Softmax, 3}, {"builtin_logsoftmax", Special::LogSoftmax, 3},
};

/// What the table's values need for doubles, beyond C's library.
namespace on_host {

using std::abs;

int64_t bits(double x) { return static_cast<int64_t>(x); }
double shifted(double x, double count) { return std::floor(std::ldexp(x, static_cast<int>(count))); }
bool is_shift(double count) { return count >= 0 && count < 64; }

double where(double condition, double a, double b) { return condition != 0 ? a : b; }
double min(double a, double b) { return std::isnan(a) || a < b ? a : b; }
double max(double a, double b) { return std::isnan(a) || a > b ? a : b; }
int64_t bit_and(double a, double b) { return bits(a) & bits(b); }
int64_t bit_or(double a, double b) { return bits(a) | bits(b); }
int64_t bit_xor(double a, double b) { return bits(a) ^ bits(b); }
int64_t bit_not(double a) { return ~bits(a); }
double bit_left(double a, double b) { return is_shift(b) ? shifted(a, b) : 0; }
double bit_right(double a, double b) { return shifted(a, is_shift(b) ? -b : -63); }

double value_of(Elementwise function, double a, double b, double c) {
  switch (function) {
#define PUMICE_TILE_CASE(id, name, arity, gives, value, ...) \
  case Elementwise::id: return static_cast<double>(value);
    PUMICE_TILE_FUNCTIONS(PUMICE_TILE_CASE)
#undef PUMICE_TILE_CASE
  }
  return NAN;
}

}  // namespace on_host
}  // namespace

std::optional<Elementwise> find_elementwise(std::string_view name) {
  const auto* const row = std::ranges::find(kElementwise, name, &ElementwiseRow::name);
  if (row == std::end(kElementwise)) return std::nullopt;
  return static_cast<Elementwise>(row - kElementwise);
}

double fold(Elementwise function, std::span<const double> operands) {
  return on_host::value_of(function, operands.front(), operands[operands.size() / 2], operands.back());
}

const SpecialRow* find_special(std::string_view name) {
  const auto* const row = std::ranges::find(kSpecials, name, &SpecialRow::name);
  return row == std::end(kSpecials) ? nullptr : row;
}

}  // namespace pumice::tile
