// The rows of the core's operation table, and the formulas that are made of them.

#include <fmt/ranges.h>

#include "base/check.h"
#include "capi/call.h"
#include "ops/elementwise/formulas.h"
#include "ops/elementwise/special_functions.h"

namespace pumice::capi {
namespace {

using graph::Value;
using Formula = std::function<Value(std::span<const Value>)>;

/// Operands broadcast, and from number `first_alike` on they have one dtype. So has the result, unless it is
/// bool.
Results apply_to_each(const Call& call, const Formula& formula, size_t first_alike) {
  const Results operands = call.all_operands();
  Dims shape;
  for (const View& operand : operands) shape = broadcast(shape, operand.shape);
  const DType dtype = operands[first_alike].dtype;
  for (const View& operand : std::span(operands).subspan(first_alike)) {
    require(operand.dtype == dtype, "expected one dtype, but got {} and {}", name_of(dtype),
            name_of(operand.dtype));
  }
  const auto value_at = [&](graph::Expression& at) {
    std::vector<Value> values;
    for (const View& operand : operands) values.push_back(at.read(operand));
    return formula(values);
  };
  graph::Expression trial(shape);
  const View out = call.result(value_at(trial).type() == DType::Bool ? DType::Bool : dtype, shape);
  ops::map(call.stream, call.name, out, value_at);
  return {out};
}

Operation elementwise(std::string_view name, size_t arity, Types types, const Formula& formula) {
  constexpr std::array kOperands{"a", "b", "c"};
  return {fmt::format("{}({})", name, fmt::join(std::span(kOperands).first(arity), ", ")), types,
          [formula](const Call& call) { return apply_to_each(call, formula, 0); }};
}

template <class... Values>
Operation elementwise(std::string_view name, Types types, Value (*formula)(Values...)) {
  return elementwise(name, sizeof...(Values), types, [formula](std::span<const Value> values) {
    return [&]<size_t... Index>(std::index_sequence<Index...>) {
      return formula(values[Index]...);
    }(std::index_sequence_for<Values...>());
  });
}

Types types_of(const graph::Operation& row) {
  if (row.takes == graph::Takes::Integers) return Types::Integers;
  if (row.gives == graph::Gives::Bool) return Types::Any;
  return row.takes == graph::Takes::Floats ? Types::Floats : Types::Numbers;
}

}  // namespace

Operations elementwise_operations() {
  using enum Types;
  const Formula select = [](std::span<const Value> values) { return where(values[0], values[1], values[2]); };
  Operations rows{
      {"where(condition, a, b)", Any, [select](const Call& call) { return apply_to_each(call, select, 1); }},
      elementwise("clamp", Numbers, ops::clamp),
      elementwise("lerp", Floats, ops::lerp),
      elementwise("sign", Numbers, ops::sign),
      elementwise("remainder", NarrowNumbers, ops::remainder),
      elementwise("floor_divide", NarrowNumbers, ops::floor_divide),
      elementwise("bitwise_not", Integers, ops::bitwise_not),
      elementwise("shift_left", Integers, ops::shift_left),
      elementwise("shift_right", Integers, ops::shift_right),
      elementwise("relu", Numbers, ops::relu),
      elementwise("leaky_relu", Floats, ops::leaky_relu),
      elementwise("sigmoid", Floats, ops::sigmoid),
      elementwise("hardsigmoid", Floats, ops::hard_sigmoid),
      elementwise("logsigmoid", Floats, ops::log_sigmoid),
      elementwise(
          "silu", Floats, +[](Value x) { return x * ops::sigmoid(x); }),
      elementwise(
          "gelu", NarrowFloats, +[](Value x) { return x * ops::normal_cdf(x); }),
      elementwise("atan2", NarrowFloats, ops::atan2),
      elementwise("atan", NarrowFloats, ops::atan),
      elementwise("asin", NarrowFloats, ops::asin),
      elementwise("acos", NarrowFloats, ops::acos),
      elementwise("sinh", Floats, ops::sinh),
      elementwise("cosh", Floats, ops::cosh),
      elementwise("asinh", Floats, ops::asinh),
      elementwise("acosh", Floats, ops::acosh),
      elementwise("atanh", Floats, ops::atanh),
      elementwise("exp2", Floats, ops::exp2),
      elementwise("hypot", Floats, ops::hypot),
      elementwise("erfc", NarrowFloats, ops::erfc),
      elementwise("erfcx", NarrowFloats, ops::erfcx),
      elementwise("erfinv", NarrowFloats, ops::erfinv),
      elementwise("lgamma", NarrowFloats, ops::lgamma),
      elementwise("digamma", NarrowFloats, ops::digamma),
  };
  for (size_t index = 0; index < std::size(graph::kOperations); ++index) {
    const auto op = static_cast<graph::Op>(index);
    const graph::Operation& row = graph::operation(op);
    // A formula of the same name defines what the bare operation leaves undefined.
    if (std::ranges::count(rows, row.name, &Operation::name) > 0) continue;
    rows.push_back(elementwise(row.name, row.arity, types_of(row), [op](std::span<const Value> values) {
      return values.size() == 1 ? graph::Expression::apply(op, {values[0]})
                                : graph::Expression::apply(op, {values[0], values[1]});
    }));
  }
  return rows;
}

}  // namespace pumice::capi
