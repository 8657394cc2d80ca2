#include "tile/builtins.h"

#include <algorithm>

#include "ops/elementwise/formulas.h"

namespace pumice::tile {
namespace {

constexpr SpecialRow kSpecials[] = {
    {"as_float", Special::AsFloat, 2},        {"as_int", Special::AsInt, 2},
    {"as_uint", Special::AsUint, 2},          {"gather", Special::Gather, 2},
    {"scatter", Special::Scatter, 3},         {"shape", Special::Shape, 1},
    {"reshape", Special::Reshape, 1, true},   {"index", Special::Index, 2},
    {"builtin_softmax", Special::Softmax, 3}, {"builtin_logsoftmax", Special::LogSoftmax, 3},
};

/// Any name that starts with this one's.
constexpr SpecialRow kAssertion{"assert_", Special::Assert, 1};

/// PlaidML's names for the core's functions.
constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"cmp_eq", "eq"},           {"cmp_ne", "ne"},           {"cmp_lt", "lt"},
    {"cmp_le", "le"},           {"cmp_gt", "gt"},           {"cmp_ge", "ge"},
    {"bit_and", "bitwise_and"}, {"bit_or", "bitwise_or"},   {"bit_xor", "bitwise_xor"},
    {"bit_not", "bitwise_not"}, {"bit_left", "shift_left"}, {"bit_right", "shift_right"},
    {"cond", "where"},          {"min", "minimum"},         {"max", "maximum"},
    {"recip", "reciprocal"},
};

using graph::Value;

Value round_away_from_zero(Value a) {
  if (!is_float(a.type())) return a;
  const Value whole = trunc(a);
  return where(abs(a - whole) >= 0.5, whole + copysign(1.0, a), whole);
}

std::span<const ops::Function> own_functions() {
  using enum ops::Domain;
  static const ops::Function table[] = {
      {"ident", Any, [](Value a) { return a; }, {"G"}},
      {"as_bool", Test, [](Value a) { return a != 0; }},
      {"round", Any, round_away_from_zero},
      {"reverse_grad", Any, [](Value a, Value /*scale*/) { return a; }, {"-G * B"}},
      {"builtin_binary_crossentropy", Floats,
       [](Value x, Value target, Value /*count*/) { return ops::binary_cross_entropy(x, target); },
       ops::function("binary_cross_entropy").gradients},
  };
  return table;
}

}  // namespace

Elementwise find_elementwise(std::string_view name) {
  for (const auto& [alias, own] : kAliases) {
    if (name == alias) return &ops::function(own);
  }
  for (const std::span<const ops::Function> table : {own_functions(), ops::functions()}) {
    const auto row = std::ranges::find(table, name, &ops::Function::name);
    if (row != table.end()) return &*row;
  }
  return nullptr;
}

const SpecialRow* find_special(std::string_view name) {
  if (name.starts_with(kAssertion.name)) return &kAssertion;
  const auto* const row = std::ranges::find(kSpecials, name, &SpecialRow::name);
  return row == std::end(kSpecials) ? nullptr : row;
}

}  // namespace pumice::tile
