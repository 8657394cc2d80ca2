#pragma once

#include <cstdint>
#include <string_view>

namespace pumice::graph {

// Every elementwise operation, a row each: its name, its operand count, and what it takes and gives.
// clang-format off
#define PUMICE_OPERATIONS(ROW)                               \
  ROW(Add,          "add",         2, Numbers,  Same)        \
  ROW(Subtract,     "sub",         2, Numbers,  Same)        \
  ROW(Multiply,     "mul",         2, Numbers,  Same)        \
  ROW(Divide,       "div",         2, Numbers,  Same)        \
  ROW(Modulo,       "fmod",        2, Numbers,  Same)        \
  ROW(Power,        "pow",         2, Numbers,  Same)        \
  ROW(Maximum,      "maximum",     2, Numbers,  Same)        \
  ROW(Minimum,      "minimum",     2, Numbers,  Same)        \
  ROW(CopySign,     "copysign",    2, Floats,   Same)        \
  ROW(Negate,       "neg",         1, Numbers,  Same)        \
  ROW(Absolute,     "abs",         1, Numbers,  Same)        \
  ROW(Floor,        "floor",       1, Numbers,  Same)        \
  ROW(Ceil,         "ceil",        1, Numbers,  Same)        \
  ROW(Round,        "round",       1, Numbers,  Same)        \
  ROW(Truncate,     "trunc",       1, Numbers,  Same)        \
  ROW(Sqrt,         "sqrt",        1, Floats,   Same)        \
  ROW(Exp,          "exp",         1, Floats,   Same)        \
  ROW(Expm1,        "expm1",       1, Floats,   Same)        \
  ROW(Log,          "log",         1, Floats,   Same)        \
  ROW(Log1p,        "log1p",       1, Floats,   Same)        \
  ROW(Sin,          "sin",         1, Floats,   Same)        \
  ROW(Cos,          "cos",         1, Floats,   Same)        \
  ROW(Tanh,         "tanh",        1, Floats,   Same)        \
  ROW(Erf,          "erf",         1, Floats,   Same)        \
  ROW(And,          "bitwise_and", 2, Integers, Same)        \
  ROW(Or,           "bitwise_or",  2, Integers, Same)        \
  ROW(Xor,          "bitwise_xor", 2, Integers, Same)        \
  ROW(ShiftLeft,    "shift_left",  2, Integers, Same)        \
  ROW(ShiftRight,   "shift_right", 2, Integers, Same)        \
  ROW(Not,          "bitwise_not", 1, Integers, Same)        \
  ROW(Equal,        "eq",          2, Numbers,  Bool)        \
  ROW(NotEqual,     "ne",          2, Numbers,  Bool)        \
  ROW(Less,         "lt",          2, Numbers,  Bool)        \
  ROW(LessEqual,    "le",          2, Numbers,  Bool)        \
  ROW(Within,       "within",      2, Integers, Bool)
// clang-format on

enum class Op : uint8_t {
#define PUMICE_ENUMERATOR(id, ...) id,
  PUMICE_OPERATIONS(PUMICE_ENUMERATOR)
#undef PUMICE_ENUMERATOR
  // The instructions below are not table rows: port.h describes them.
  Cast,
  Select,
  Random,
  Constant,
  Argument,
  Given,
  Index,
  Read,
  Write,
  Fault,
};

enum class Takes : uint8_t {
  Numbers,
  Floats,    ///< Integers are converted to float32.
  Integers,  ///< Floats are not allowed.
};

enum class Gives : uint8_t {
  Same,  ///< The operands' type.
  Bool,
};

struct Operation {
  std::string_view name;
  int arity;
  Takes takes;
  Gives gives;
};

inline constexpr Operation kOperations[] = {
#define PUMICE_ROW(id, name, arity, takes, gives) {name, arity, Takes::takes, Gives::gives},
    PUMICE_OPERATIONS(PUMICE_ROW)
#undef PUMICE_ROW
};

constexpr const Operation& operation(Op op) { return kOperations[static_cast<size_t>(op)]; }

}  // namespace pumice::graph
