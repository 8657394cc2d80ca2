#pragma once

#include <cstdint>
#include <string_view>

namespace pumice::graph {

// Every elementwise operation, a row each: its name, its operand count, what it works on and gives,
// and its GLSL for floats and for integers. Functions that GLSL lacks are in
// kernels/common/maths.glsl and maths64.glsl.
// clang-format off
#define PUMICE_OPERATIONS(ROW)                                                                        \
  ROW(Add,          "add",         2, Numbers, "{0} + {1}",             "{0} + {1}")                  \
  ROW(Subtract,     "sub",         2, Numbers, "{0} - {1}",             "{0} - {1}")                  \
  ROW(Multiply,     "mul",         2, Numbers, "{0} * {1}",             "{0} * {1}")                  \
  ROW(Divide,       "div",         2, Numbers, "quotient({0}, {1})",    "{0} / {1}")                  \
  ROW(Modulo,       "fmod",        2, Float32, "c_fmod({0}, {1})",      "{0} - {0} / {1} * {1}")      \
  ROW(Power,        "pow",         2, Numbers, "c_pow({0}, {1})",       "integer_power({0}, {1})")    \
  ROW(Maximum,      "maximum",     2, Numbers, "larger({0}, {1})",      "max({0}, {1})")              \
  ROW(Minimum,      "minimum",     2, Numbers, "smaller({0}, {1})",     "min({0}, {1})")              \
  ROW(CopySign,     "copysign",    2, Numbers, "copy_sign(abs({0}), {1})", "")                        \
  ROW(Negate,       "neg",         1, Numbers, "-{0}",                  "-{0}")                       \
  ROW(Absolute,     "abs",         1, Numbers, "abs({0})",              "abs({0})")                   \
  ROW(Floor,        "floor",       1, Numbers, "floor({0})",            "{0}")                        \
  ROW(Ceil,         "ceil",        1, Numbers, "ceil({0})",             "{0}")                        \
  ROW(Round,        "round",       1, Numbers, "roundEven({0})",        "{0}")                        \
  ROW(Truncate,     "trunc",       1, Numbers, "trunc({0})",            "{0}")                        \
  ROW(Sqrt,         "sqrt",        1, Numbers, "sqrt({0})",             "")                           \
  ROW(Exp,          "exp",         1, Numbers, "c_exp({0})",            "")                           \
  ROW(Expm1,        "expm1",       1, Numbers, "c_expm1({0})",          "")                           \
  ROW(Log,          "log",         1, Numbers, "c_log({0})",            "")                           \
  ROW(Log1p,        "log1p",       1, Numbers, "c_log1p({0})",          "")                           \
  ROW(Sin,          "sin",         1, Float32, "sine({0}, 0)",          "")                           \
  ROW(Cos,          "cos",         1, Float32, "sine({0}, 1)",          "")                           \
  ROW(Tanh,         "tanh",        1, Numbers, "c_tanh({0})",           "")                           \
  ROW(Erf,          "erf",         1, Float32, "c_erf({0})",            "")                           \
  ROW(And,          "bitwise_and", 2, Numbers, "",                      "{0} & {1}")                  \
  ROW(Or,           "bitwise_or",  2, Numbers, "",                      "{0} | {1}")                  \
  ROW(Xor,          "bitwise_xor", 2, Numbers, "",                      "{0} ^ {1}")                  \
  ROW(ShiftLeft,    "shift_left",  2, Numbers, "",                      "{0} << {1}")                 \
  ROW(ShiftRight,   "shift_right", 2, Numbers, "",                      "{0} >> {1}")                 \
  ROW(Not,          "bitwise_not", 1, Numbers, "",                      "~{0}")                       \
  ROW(Equal,        "eq",          2, Test,    "{0} == {1}",            "{0} == {1}")                 \
  ROW(NotEqual,     "ne",          2, Test,    "!({0} == {1})",         "{0} != {1}")                 \
  ROW(Less,         "lt",          2, Test,    "{0} < {1}",             "{0} < {1}")                  \
  ROW(LessEqual,    "le",          2, Test,    "{0} <= {1}",            "{0} <= {1}")                 \
  ROW(Within,       "within",      2, Test,    "",                      "within({0}, {1})")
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

enum class Domain : uint8_t {
  Numbers,  ///< The result has the operands' type.
  Float32,  ///< Likewise, but there is no float64 form.
  Test,     ///< The result is a bool.
};

struct Operation {
  std::string_view name;
  int arity;
  Domain domain;
  std::string_view float_glsl;    ///< Empty if floats are not allowed.
  std::string_view integer_glsl;  ///< Empty if integers are converted to float32.
};

inline constexpr Operation kOperations[] = {
#define PUMICE_ROW(id, name, arity, domain, ...) {name, arity, Domain::domain, __VA_ARGS__},
    PUMICE_OPERATIONS(PUMICE_ROW)
#undef PUMICE_ROW
};

constexpr const Operation& operation(Op op) { return kOperations[static_cast<size_t>(op)]; }

}  // namespace pumice::graph
