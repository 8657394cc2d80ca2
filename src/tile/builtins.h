#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace pumice::tile {

// Every elementwise function, a row each: its name, its operand count, the type that it gives, its value,
// and the gradient of each operand. The value is C++ in `a`, `b` and `c`, which are doubles when constants
// are folded and graph::Values in a kernel. A gradient is Tile in `A`, `B` and `C`, the result `Y` and its
// gradient `G`. Operators are the rows that formula_parser.cpp names.
// clang-format off
#define PUMICE_TILE_FUNCTIONS(ROW)                                                                          \
  ROW(Add,          "add",       2, Number, a + b,              "G", "G")                                   \
  ROW(Subtract,     "sub",       2, Number, a - b,              "G", "-G")                                  \
  ROW(Multiply,     "mul",       2, Number, a * b,              "G * B", "A * G")                           \
  ROW(Divide,       "div",       2, Number, a / b,              "G / B", "-G * (A / B / B)")                \
  ROW(Negate,       "neg",       1, Number, -a,                 "-G")                                       \
  ROW(Identity,     "ident",     1, Same,   a,                  "G")                                        \
  ROW(Equal,        "cmp_eq",    2, Bool,   a == b,             "")                                         \
  ROW(NotEqual,     "cmp_ne",    2, Bool,   a != b,             "")                                         \
  ROW(Less,         "cmp_lt",    2, Bool,   a < b,              "")                                         \
  ROW(LessEqual,    "cmp_le",    2, Bool,   a <= b,             "")                                         \
  ROW(Greater,      "cmp_gt",    2, Bool,   a > b,              "")                                         \
  ROW(GreaterEqual, "cmp_ge",    2, Bool,   a >= b,             "")                                         \
  ROW(AsBool,       "as_bool",   1, Bool,   a != 0,             "")                                         \
  ROW(And,          "bit_and",   2, Bits,   bit_and(a, b),      "")                                         \
  ROW(Or,           "bit_or",    2, Bits,   bit_or(a, b),       "")                                         \
  ROW(Xor,          "bit_xor",   2, Bits,   bit_xor(a, b),      "")                                         \
  ROW(Not,          "bit_not",   1, Bits,   bit_not(a),         "")                                         \
  ROW(ShiftLeft,    "bit_left",  2, Bits,   bit_left(a, b),     "")                                         \
  ROW(ShiftRight,   "bit_right", 2, Bits,   bit_right(a, b),    "")                                         \
  ROW(Choose,       "cond",      3, Branch, where(a, b, c),     "", "A ? G : 0", "A ? 0 : G")               \
  ROW(Absolute,     "abs",       1, Same,   abs(a),             "G * ((A > 0) - (A < 0))")                  \
  ROW(Min,          "min",       2, Same,   min(a, b),          "A > B ? 0 : A == B ? G / 2 : G",           \
                                                                "A < B ? 0 : A == B ? G / 2 : G")           \
  ROW(Max,          "max",       2, Same,   max(a, b),          "A < B ? 0 : A == B ? G / 2 : G",           \
                                                                "A > B ? 0 : A == B ? G / 2 : G")           \
  ROW(Relu,         "relu",      1, Same,   max(a, 0),          "Y <= 0 ? 0 : G")                           \
  ROW(Floor,        "floor",     1, Same,   floor(a),           "")                                         \
  ROW(Ceil,         "ceil",      1, Same,   -floor(-a),         "")                                         \
  ROW(Round,        "round",     1, Same,   round(a),           "")                                         \
  ROW(Power,        "pow",       2, Number, pow(a, b),          "B == 0 ? 0 : G * B * pow(A, B - 1)",       \
                                                                "A == 0 & B >= 0 ? 0 : G * Y * log(A)")     \
  ROW(Reciprocal,   "recip",     1, Float,  1 / a,              "-G * Y * Y")                               \
  ROW(Sqrt,         "sqrt",      1, Float,  sqrt(a),            "G / (2 * Y)")                              \
  ROW(Exp,          "exp",       1, Float,  exp(a),             "G * Y")                                    \
  ROW(Log,          "log",       1, Float,  log(a),             "G / A")                                    \
  ROW(Sigmoid,      "sigmoid",   1, Float,  1 / (1 + exp(-a)),  "G * Y * (1 - Y)")                          \
  ROW(Sin,          "sin",       1, Float,  sin(a),             "G * cos(A)")                               \
  ROW(Cos,          "cos",       1, Float,  cos(a),             "-G * sin(A)")                              \
  ROW(Tan,          "tan",       1, Float,  sin(a) / cos(a),    "G * (1 + Y * Y)")                          \
  ROW(Asin,         "asin",      1, Float,  asin(a),            "G / sqrt(1 - A * A)")                      \
  ROW(Acos,         "acos",      1, Float,  acos(a),            "-G / sqrt(1 - A * A)")                     \
  ROW(Atan,         "atan",      1, Float,  atan(a),            "G / (1 + A * A)")                          \
  ROW(Sinh,         "sinh",      1, Float,  sinh(a),            "G * cosh(A)")                              \
  ROW(Cosh,         "cosh",      1, Float,  cosh(a),            "G * sinh(A)")                              \
  ROW(Tanh,         "tanh",      1, Float,  tanh(a),            "G * (1 - Y * Y)")
// clang-format on

enum class Elementwise : uint8_t {
#define PUMICE_TILE_ENUMERATOR(id, ...) id,
  PUMICE_TILE_FUNCTIONS(PUMICE_TILE_ENUMERATOR)
#undef PUMICE_TILE_ENUMERATOR
};

/// How a function's type follows from the one that its operands promote to.
enum class Gives : uint8_t {
  Same,
  Number,  ///< The same, but bool becomes int32.
  Float,   ///< The same, but bool and integers become float32.
  Bits,    ///< The same, and floats are refused.
  Branch,  ///< The same, leaving out the first operand.
  Bool,
};

struct ElementwiseRow {
  std::string_view name;
  size_t arity;
  Gives gives;
  /// Empty where it is zero.
  std::array<std::string_view, 3> gradients;
};

inline constexpr ElementwiseRow kElementwise[] = {
#define PUMICE_TILE_ROW(id, name, arity, gives, value, ...) {name, arity, Gives::gives, {__VA_ARGS__}},
    PUMICE_TILE_FUNCTIONS(PUMICE_TILE_ROW)
#undef PUMICE_TILE_ROW
};

constexpr const ElementwiseRow& row_of(Elementwise function) {
  return kElementwise[static_cast<size_t>(function)];
}
std::optional<Elementwise> find_elementwise(std::string_view name);
/// Its value for constants. An integer result is still to be truncated.
double fold(Elementwise function, std::span<const double> operands);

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
  LogSoftmax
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
