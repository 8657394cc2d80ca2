#include <limits>

#include "operators/table.h"
#include "ops/elementwise/formulas.h"
#include "ops/elementwise/special_functions.h"

namespace pumice::onnx {
namespace {

using graph::Op;

/// A value for each of a node's inputs, and then for the attributes that its row names.
using Values = std::vector<Value>;
using Formula = std::function<Value(const Node&, const Values&)>;

Operator elementwise(const Formula& formula, const std::vector<std::string_view>& attributes = {}) {
  const auto evaluate = [=](Expression& at, const Node& node, const std::function<Value(size_t)>& read) {
    Values values;
    for (size_t index = 0; index < node.inputs.size(); ++index)
      values.push_back(node.has_input(index) ? read(index) : 0);
    for (const std::string_view name : attributes) values.push_back(at.argument(node.real(name), DType::F32));
    return formula(node, values);
  };
  const auto run = [=](const Call& call) {
    Dims shape;
    for (size_t index = 0; index < call.size(); ++index) {
      if (call.has(index)) shape = broadcast(shape, call.shape(index));
    }
    return call.map(shape, [&](Expression& at) {
      return evaluate(at, call.node, [&](size_t index) { return call.read(at, index); });
    });
  };
  // A formula refuses the dtypes that it has no kernel for.
  const auto rehearse = [=](const Node& node) {
    Expression at(Dims{});
    evaluate(at, node, [&](size_t index) { return at.argument(0, node.inputs[index].dtype); });
  };
  return {.run = run, .check = rehearse, .pattern = Pattern::Elementwise};
}

Operator row(Value (*formula)(Value)) {
  return elementwise([=](const Node&, const Values& x) { return formula(x[0]); });
}

Operator row(Value (*formula)(Value, Value), const std::vector<std::string_view>& attributes = {}) {
  return elementwise([=](const Node&, const Values& x) { return formula(x[0], x[1]); }, attributes);
}

Operator row(Value (*formula)(Value, Value, Value), const std::vector<std::string_view>& attributes = {}) {
  return elementwise([=](const Node&, const Values& x) { return formula(x[0], x[1], x[2]); }, attributes);
}

/// A row of the operation table. One of two operands is folded over any number of inputs.
template <Op kOp>
Value primitive(const Node& /*node*/, const Values& x) {
  if (graph::operation(kOp).arity == 1) return Expression::apply(kOp, {x[0]});
  return std::accumulate(x.begin() + 1, x.end(), x[0],
                         [](Value a, Value b) { return Expression::apply(kOp, {a, b}); });
}

template <Op kOp>
Operator row() {
  return elementwise(primitive<kOp>);
}

Value average(const Node& node, const Values& x) { return primitive<Op::Add>(node, x) / x.size(); }

Value modulo(const Node& node, const Values& x) {
  return node.flag("fmod") ? x[0] % x[1] : ops::remainder(x[0], x[1]);
}

Value power(const Node& node, const Values& x) {
  require<Unsupported>(is_float(x[0].type()) || !is_float(x[1].type()), "it raises integers to fractions");
  // Exported norms square with this operator, and GELU cubes with it.
  const std::optional<View>& constant = node.inputs[1].value;
  const double exponent = constant && constant->numel() == 1 ? host_element(*constant).as<double>() : 0;
  if (exponent == 2) return x[0] * x[0];
  return exponent == 3 ? x[0] * x[0] * x[0] : pow(x[0], x[1]);
}

Value bit_shift(const Node& node, const Values& x) {
  return node.text("direction") == "LEFT" ? ops::shift_left(x[0], x[1]) : ops::shift_right(x[0], x[1]);
}

Value clip(const Node& node, const Values& x) {
  if (node.version < 11 || node.attributes.contains("min")) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    return ops::clamp(x[0], node.find<float>("min").value_or(-kLargest),
                      node.find<float>("max").value_or(kLargest));
  }
  const Value raised = node.has_input(1) ? max(x[0], x[1]) : x[0];
  return node.has_input(2) ? min(raised, x[2]) : raised;
}

Value is_infinite(const Node& node, const Values& x) {
  return ((x[0] == INFINITY) & node.flag("detect_positive")) |
         ((x[0] == -INFINITY) & node.flag("detect_negative"));
}

Value gelu(const Node& node, const Values& x) {
  return x[0] *
         (node.text("approximate") == "tanh" ? ops::approximate_normal_cdf(x[0]) : ops::normal_cdf(x[0]));
}

/// Past this, softplus is its argument, even in float64.
constexpr int kSoftplusLimit = 40;

/// The second input of CastLike gives only a dtype, so it does not broadcast.
View convert(const Call& call) {
  if (call.node.inputs[0].dtype == call.node.outputs[0].dtype) return call[0];
  return call.map(call.shape(0), [&](Expression& at) { return call.read(at, 0); });
}

}  // namespace

Table elementwise_operators() {
  // evaluate_on_host knows the operations that these use.
  Table table{
      {"Abs", row<Op::Absolute>()},
      {"Add", row<Op::Add>()},
      {"And", row<Op::And>()},
      {"Cast", {.run = convert, .pattern = Pattern::Conversion}},
      {"CastLike", {.run = convert, .pattern = Pattern::Conversion}},
      {"Ceil", row<Op::Ceil>()},
      {"Clip", elementwise(clip)},
      {"Div", row<Op::Divide>()},
      {"Equal", row<Op::Equal>()},
      {"Floor", row<Op::Floor>()},
      {"Greater", row([](Value a, Value b) { return a > b; })},
      {"GreaterOrEqual", row([](Value a, Value b) { return a >= b; })},
      {"Less", row<Op::Less>()},
      {"LessOrEqual", row<Op::LessEqual>()},
      {"Max", row<Op::Maximum>()},
      {"Min", row<Op::Minimum>()},
      {"Mod", elementwise(modulo)},
      {"Mul", row<Op::Multiply>()},
      {"Neg", row<Op::Negate>()},
      {"Not", row([](Value x) { return !x; })},
      {"Or", row<Op::Or>()},
      {"Reciprocal", row([](Value x) { return 1 / x; })},
      {"Sqrt", row<Op::Sqrt>()},
      {"Sub", row<Op::Subtract>()},
      {"Where", row(graph::where)},
  };
  for (auto& [name, op] : table) op.takes_shapes = true;

  table.insert({
      {"Acos", row(ops::acos)},
      {"Acosh", row(ops::acosh)},
      {"Asin", row(ops::asin)},
      {"Asinh", row(ops::asinh)},
      {"Atan", row(ops::atan)},
      {"Atanh", row(ops::atanh)},
      {"BitShift", elementwise(bit_shift)},
      {"BitwiseAnd", row<Op::And>()},
      {"BitwiseNot", row<Op::Not>()},
      {"BitwiseOr", row<Op::Or>()},
      {"BitwiseXor", row<Op::Xor>()},
      {"Celu", row([](Value x, Value alpha) { return ops::elu(x, alpha, 1, 1 / alpha); }, {"alpha"})},
      {"Cos", row<Op::Cos>()},
      {"Cosh", row(ops::cosh)},
      {"Elu", row([](Value x, Value alpha) { return ops::elu(x, alpha, 1, 1); }, {"alpha"})},
      {"Erf", row<Op::Erf>()},
      {"Exp", row<Op::Exp>()},
      {"Gelu", elementwise(gelu)},
      {"HardSigmoid",
       row([](Value x, Value a, Value b) { return ops::clamp(a * x + b, 0, 1); }, {"alpha", "beta"})},
      {"HardSwish", row(ops::hard_swish)},
      {"IsInf", elementwise(is_infinite)},
      {"IsNaN", row(ops::is_nan)},
      {"LeakyRelu", row(ops::leaky_relu, {"alpha"})},
      {"Log", row<Op::Log>()},
      {"Mean", elementwise(average)},
      {"Mish", row([](Value x) { return x * tanh(ops::softplus(x, 1, kSoftplusLimit)); })},
      {"Pow", elementwise(power)},
      {"PRelu", row([](Value x, Value slope) { return where(x < 0, x * slope, x); })},
      {"Relu", row(ops::relu)},
      {"Round", row<Op::Round>()},
      {"Selu", row([](Value x, Value a, Value g) { return ops::elu(x, a, g, 1); }, {"alpha", "gamma"})},
      {"Shrink", row([](Value x, Value bias,
                        Value gap) { return where(x < -gap, x + bias, where(x > gap, x - bias, 0)); },
                     {"bias", "lambd"})},
      {"Sigmoid", row(ops::sigmoid)},
      {"Sign", row([](Value x) { return where(ops::is_nan(x), x, ops::sign(x)); })},
      {"Sin", row<Op::Sin>()},
      {"Sinh", row(ops::sinh)},
      {"Softplus", row([](Value x) { return ops::softplus(x, 1, kSoftplusLimit); })},
      {"Softsign", row([](Value x) { return x / (1 + abs(x)); })},
      {"Sum", row<Op::Add>()},
      {"Swish", row([](Value x, Value alpha) { return x * ops::sigmoid(alpha * x); }, {"alpha"})},
      {"Tan", row(ops::tan)},
      {"Tanh", row<Op::Tanh>()},
      {"ThresholdedRelu", row([](Value x, Value alpha) { return where(x > alpha, x, 0); }, {"alpha"})},
      {"Xor", row<Op::Xor>()},
  });
  return table;
}

}  // namespace pumice::onnx
