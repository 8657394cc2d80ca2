#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ops/elementwise/functions.h"

namespace pumice::tile {

/// A row of the core's table of functions, or one of the language's own.
using Elementwise = const ops::Function*;

/// Null if there is none. Operators have the names that formula_parser.cpp gives them.
Elementwise find_elementwise(std::string_view name);
/// Its value for constants, if it is one that the host works out. An integer is still to be truncated.
std::optional<double> fold(Elementwise function, std::span<const double> operands);

/// The other built-in functions.
enum class Special : uint8_t {
  AsFloat,
  AsInt,
  AsUint,
  Gather,
  Scatter,
  Shape,
  Reshape,
  Index,
  Softmax,
  LogSoftmax,
  Assert
};

struct SpecialRow {
  std::string_view name;
  Special function;
  size_t arity;
  /// Whether more arguments may follow.
  bool is_open = false;
};

/// Null if there is none.
const SpecialRow* find_special(std::string_view name);

}  // namespace pumice::tile
