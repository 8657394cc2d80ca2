#include "ops/elementwise/functions.h"

#include <unordered_map>

#include "base/check.h"

namespace pumice::ops {

Value Function::operator()(std::span<const Value> operands) const {
  invariant(operands.size() == arity(), "a function gets its number of operands");
  const auto has_parts = [](Value operand) { return is_complex(operand.type()); };
  if (on_complex.arity() > 0 && std::ranges::any_of(operands, has_parts)) return on_complex(operands);
  const auto is_whole = [](Value operand) { return is_integer(operand.type()); };
  if (domain != Domain::Floats || !std::ranges::all_of(operands, is_whole)) return formula(operands);
  std::vector<Value> floats;
  for (const Value operand : operands) floats.push_back(operand.to(DType::F32));
  return formula(floats);
}

bool Function::has_formula_for(DType type) const {
  graph::Expression trial(Dims{});
  try {
    (*this)(std::vector(arity(), trial.constant(0, type)));
  } catch (const Unsupported&) {
    return false;
  }
  return true;
}

const Function& function(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Function*> index;
    for (const std::span<const Function> table : {functions(), backward_functions()}) {
      for (const Function& row : table) index.emplace(row.name, &row);
    }
    return index;
  }();
  const auto found = by_name.find(name);
  if (found == by_name.end()) fail<InternalError>("Pumice has a bug: it has no function {}", name);
  return *found->second;
}

std::optional<Value> simple_power(Value x, Scalar exponent) {
  if (exponent.is(1)) return x;
  if (exponent.is(2)) return x * x;
  if (exponent.is(3)) return x * x * x;
  if (is_integer(x.type())) return std::nullopt;
  if (exponent.is(0.5)) return function("sqrt")({x});
  if (exponent.is(-0.5)) return function("rsqrt")({x});
  if (exponent.is(-1)) return 1 / x;
  if (exponent.is(-2)) return 1 / (x * x);
  return std::nullopt;
}

}  // namespace pumice::ops
