#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "graph/expression.h"

/// The table of elementwise functions. Front ends name its rows, and Tile and the C API offer them all.
namespace pumice::ops {

using graph::Value;

/// Any function of Values that captures nothing.
class Formula {
 public:
  Formula() = default;
  template <class... Values>
  Formula(Value (*formula)(Values...))
      : arity_(sizeof...(Values)), call_([formula](std::span<const Value> operands) {
          return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
            return formula(operands[kIndex]...);
          }(std::index_sequence_for<Values...>());
        }) {}
  template <class Lambda>
    requires requires { &Lambda::operator(); } && std::is_empty_v<Lambda>
  Formula(Lambda lambda) : Formula(+lambda) {}

  size_t arity() const { return arity_; }
  Value operator()(std::span<const Value> operands) const { return call_(operands); }

 private:
  size_t arity_ = 0;
  std::function<Value(std::span<const Value>)> call_;
};

/// What a function takes. Unless it is a Test, it gives the same.
enum class Domain : uint8_t {
  Any,
  Numbers,   ///< Not bool.
  Floats,    ///< Integers are converted.
  Integers,  ///< And bool.
  Choice,    ///< A condition, and then anything.
  Test,      ///< Anything, and it gives bool.
};

struct Function {
  static constexpr size_t kMostOperands = 6;
  /// The gradient of an operand for which none is known.
  static constexpr std::string_view kUnknown = "0 * G / 0";

  /// Throws Unsupported for operands that it has no formula for.
  Value operator()(std::span<const Value> operands) const;
  Value operator()(std::initializer_list<Value> operands) const { return (*this)(std::span(operands)); }
  size_t arity() const { return formula.arity(); }
  bool has_formula_for(DType type) const;

  std::string_view name;
  Domain domain;
  Formula formula;
  /// Of each operand, in Tile, from the operands `A` to `D`, the result `Y` and its gradient `G`. Empty is
  /// zero.
  std::array<std::string_view, 4> gradients;
  /// Only where `formula` does more than arithmetic.
  Formula on_complex;
};

std::span<const Function> functions();
/// Those that only work out the others' gradients. They are not offered to users.
std::span<const Function> backward_functions();
/// From either table. It must exist.
const Function& function(std::string_view name);

/// x to a power that takes a few exact steps, such as 2 or -0.5. Nothing for the others.
std::optional<Value> simple_power(Value x, Scalar exponent);

}  // namespace pumice::ops
