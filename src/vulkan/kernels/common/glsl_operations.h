#pragma once

#include <iterator>
#include <string_view>

#include "graph/operations.h"

namespace pumice::vulkan {

/// About how many instructions a function such as an exponential takes.
inline constexpr int64_t kFunctionSteps = 32;

/// An elementwise operation's GLSL, which is empty for what it does not take. Functions that GLSL lacks are
/// in arithmetic.glsl, maths.glsl and maths64.glsl.
struct GlslOperation {
  graph::Op op;
  std::string_view on_floats;
  std::string_view on_integers;
  int64_t steps = 1;
};

// clang-format off
inline constexpr GlslOperation kGlslOperations[] = {
  {graph::Op::Add,        "{0} + {1}",                "{0} + {1}"},
  {graph::Op::Subtract,   "{0} - {1}",                "{0} - {1}"},
  {graph::Op::Multiply,   "{0} * {1}",                "{0} * {1}"},
  {graph::Op::Divide,     "quotient({0}, {1})",       "{0} / {1}",                kFunctionSteps},
  {graph::Op::Modulo,     "c_fmod({0}, {1})",         "{0} - {0} / {1} * {1}",    kFunctionSteps},
  {graph::Op::Power,      "c_pow({0}, {1})",          "integer_power({0}, {1})",  2 * kFunctionSteps},
  {graph::Op::Maximum,    "larger({0}, {1})",         "max({0}, {1})"},
  {graph::Op::Minimum,    "smaller({0}, {1})",        "min({0}, {1})"},
  {graph::Op::CopySign,   "copy_sign(abs({0}), {1})", ""},
  {graph::Op::Negate,     "-{0}",                     "-{0}"},
  {graph::Op::Absolute,   "abs({0})",                 "abs({0})"},
  {graph::Op::Floor,      "floor({0})",               "{0}"},
  {graph::Op::Ceil,       "ceil({0})",                "{0}"},
  {graph::Op::Round,      "nearest_whole({0})",       "{0}"},
  {graph::Op::Truncate,   "whole_part({0})",          "{0}"},
  {graph::Op::Sqrt,       "square_root({0})",         "",                         kFunctionSteps},
  {graph::Op::Exp,        "c_exp({0})",               "",                         kFunctionSteps},
  {graph::Op::Expm1,      "c_expm1({0})",             "",                         kFunctionSteps},
  {graph::Op::Log,        "c_log({0})",               "",                         kFunctionSteps},
  {graph::Op::Log1p,      "c_log1p({0})",             "",                         kFunctionSteps},
  {graph::Op::Sin,        "sine({0}, 0)",             "",                         kFunctionSteps},
  {graph::Op::Cos,        "sine({0}, 1)",             "",                         kFunctionSteps},
  {graph::Op::Tanh,       "c_tanh({0})",              "",                         kFunctionSteps},
  {graph::Op::Erf,        "c_erf({0})",               "",                         kFunctionSteps},
  {graph::Op::And,        "",                         "{0} & {1}"},
  {graph::Op::Or,         "",                         "{0} | {1}"},
  {graph::Op::Xor,        "",                         "{0} ^ {1}"},
  {graph::Op::ShiftLeft,  "",                         "{0} << {1}"},
  {graph::Op::ShiftRight, "",                         "{0} >> {1}"},
  {graph::Op::Not,        "",                         "~{0}"},
  {graph::Op::Equal,      "{0} == {1}",               "{0} == {1}"},
  {graph::Op::NotEqual,   "!({0} == {1})",            "{0} != {1}"},
  {graph::Op::Less,       "{0} < {1}",                "{0} < {1}"},
  {graph::Op::LessEqual,  "{0} <= {1}",               "{0} <= {1}"},
  {graph::Op::Within,     "",                         "within({0}, {1})"},
};
// clang-format on

constexpr const GlslOperation& glsl_operation(graph::Op op) {
  return kGlslOperations[static_cast<size_t>(op)];
}

consteval bool glsl_matches_the_operation_table() {
  for (const GlslOperation& row : kGlslOperations) {
    const graph::Takes takes = graph::operation(row.op).takes;
    if (&glsl_operation(row.op) != &row || row.on_floats.empty() != (takes == graph::Takes::Integers) ||
        row.on_integers.empty() != (takes == graph::Takes::Floats)) {
      return false;
    }
  }
  return std::size(kGlslOperations) == std::size(graph::kOperations);
}
static_assert(glsl_matches_the_operation_table());

}  // namespace pumice::vulkan
