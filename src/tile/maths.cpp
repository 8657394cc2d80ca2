#include "ops/elementwise/formulas.h"
#include "ops/elementwise/special_functions.h"
#include "tile/point.h"

namespace pumice::tile {
namespace {

/// What the table's values need in a kernel, beyond the operations of the graph.
namespace on_device {

using graph::Expression;
using graph::Op;
using graph::Value;
using ops::acos, ops::asin, ops::atan, ops::cosh, ops::sinh;

Value bit_and(Value a, Value b) { return a & b; }
Value bit_or(Value a, Value b) { return a | b; }
Value bit_xor(Value a, Value b) { return Expression::apply(Op::Xor, {a, b}); }
Value bit_not(Value a) { return ops::bitwise_not(a); }
Value bit_left(Value a, Value count) { return ops::shift_left(a, count); }
Value bit_right(Value a, Value count) { return ops::shift_right(a, count); }

/// Halves go away from zero, as they did in PlaidML.
Value round(Value a) {
  if (!is_float(a.type())) return a;
  const Value whole = trunc(a);
  return where(abs(a - whole) >= 0.5, whole + copysign(1.0, a), whole);
}

Value value_of(Elementwise function, Value a, Value b, Value c) {
  switch (function) {
#define PUMICE_TILE_CASE(id, name, arity, gives, value, ...) \
  case Elementwise::id: return value;
    PUMICE_TILE_FUNCTIONS(PUMICE_TILE_CASE)
#undef PUMICE_TILE_CASE
  }
  return a;
}

}  // namespace on_device
}  // namespace

graph::Value compute(Elementwise function, std::vector<graph::Value> operands) {
  for (graph::Value& operand : operands) {
    if (row_of(function).gives == Gives::Float && !is_float(operand.type())) operand = operand.to(DType::F32);
  }
  return on_device::value_of(function, operands.front(), operands[operands.size() / 2], operands.back());
}

}  // namespace pumice::tile
