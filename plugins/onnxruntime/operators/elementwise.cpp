#include <limits>

#include "operators/table.h"
#include "ops/elementwise/formulas.h"
#include "ops/elementwise/functions.h"

namespace pumice::onnx {
namespace {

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

Operator row(const ops::Formula& formula, const std::vector<std::string_view>& attributes = {}) {
  return elementwise([=](const Node&, const Values& x) { return formula(x); }, attributes);
}

/// One of two operands is folded over any number of inputs.
Value apply_function(const ops::Function& function, const Values& x) {
  if (function.arity() != 2) return function(x);
  return std::accumulate(x.begin() + 1, x.end(), x[0], [&](Value a, Value b) { return function({a, b}); });
}

Operator named(std::string_view name, const std::vector<std::string_view>& attributes = {}) {
  const ops::Function* const function = &ops::function(name);
  return elementwise([=](const Node&, const Values& x) { return apply_function(*function, x); }, attributes);
}

Value average(const Node& /*node*/, const Values& x) {
  return apply_function(ops::function("add"), x) / x.size();
}

Value modulo(const Node& node, const Values& x) {
  return node.flag("fmod") ? x[0] % x[1] : ops::remainder(x[0], x[1]);
}

Value power(const Node& node, const Values& x) {
  if (is_integer(x[0].type()) && is_float(x[1].type())) {
    // A whole power of an integer must be exact, or truncating it could take one off.
    const Value is_whole = floor(x[1]) == x[1];
    const Value exact = pow(x[0], x[1].to(x[0].type()));
    return where(is_whole, exact, pow(x[0], x[1]).to(x[0].type()));
  }
  // Exported norms square with this operator, and GELU cubes with it.
  const std::optional<View>& constant = node.inputs[1].value;
  const double exponent = constant && constant->numel() == 1 ? host_element(*constant).as<double>() : 0;
  const std::optional<Value> simple = ops::simple_power(x[0], exponent);
  return simple ? *simple : pow(x[0], x[1]);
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
  return ops::function(node.text("approximate") == "tanh" ? "gelu_tanh" : "gelu")(x);
}

}  // namespace

Table elementwise_operators() {
  // evaluate_on_host knows the operations that these use.
  Table table{
      {"Abs", named("abs")},         {"Add", named("add")},
      {"And", named("bitwise_and")}, {"Ceil", named("ceil")},
      {"Clip", elementwise(clip)},   {"Div", named("div")},
      {"Equal", named("eq")},        {"Floor", named("floor")},
      {"Greater", named("gt")},      {"GreaterOrEqual", named("ge")},
      {"Less", named("lt")},         {"LessOrEqual", named("le")},
      {"Max", named("maximum")},     {"Min", named("minimum")},
      {"Mod", elementwise(modulo)},  {"Mul", named("mul")},
      {"Neg", named("neg")},         {"Not", named("logical_not")},
      {"Or", named("bitwise_or")},   {"Reciprocal", named("reciprocal")},
      {"Sqrt", named("sqrt")},       {"Sub", named("sub")},
      {"Where", named("where")},
  };
  for (auto& [name, op] : table) op.takes_shapes = true;

  table.insert({
      {"Acos", named("acos")},
      {"Acosh", named("acosh")},
      {"Asin", named("asin")},
      {"Asinh", named("asinh")},
      {"Atan", named("atan")},
      {"Atanh", named("atanh")},
      {"BitShift", elementwise(bit_shift)},
      {"BitwiseAnd", named("bitwise_and")},
      {"BitwiseNot", named("bitwise_not")},
      {"BitwiseOr", named("bitwise_or")},
      {"BitwiseXor", named("bitwise_xor")},
      {"Celu", row([](Value x, Value alpha) { return ops::elu(x, alpha, 1, 1 / alpha); }, {"alpha"})},
      {"Cos", named("cos")},
      {"Cosh", named("cosh")},
      {"Elu", row([](Value x, Value alpha) { return ops::elu(x, alpha, 1, 1); }, {"alpha"})},
      {"Erf", named("erf")},
      {"Exp", named("exp")},
      {"Gelu", elementwise(gelu)},
      {"HardSigmoid",
       row([](Value x, Value a, Value b) { return ops::clamp(a * x + b, 0, 1); }, {"alpha", "beta"})},
      {"HardSwish", named("hardswish")},
      {"IsInf", elementwise(is_infinite)},
      {"IsNaN", named("isnan")},
      {"LeakyRelu", named("leaky_relu", {"alpha"})},
      {"Log", named("log")},
      {"Mean", elementwise(average)},
      {"Mish", named("mish")},
      {"Pow", elementwise(power)},
      {"PRelu", row([](Value x, Value slope) { return where(x < 0, x * slope, x); })},
      {"Relu", named("relu")},
      {"Round", named("round")},
      {"Selu", row([](Value x, Value a, Value g) { return ops::elu(x, a, g, 1); }, {"alpha", "gamma"})},
      {"Shrink", row([](Value x, Value bias,
                        Value gap) { return where(x < -gap, x + bias, where(x > gap, x - bias, 0)); },
                     {"bias", "lambd"})},
      {"Sigmoid", named("sigmoid")},
      {"Sign", row([](Value x) { return where(ops::is_nan(x), x, ops::sign(x)); })},
      {"Sin", named("sin")},
      {"Sinh", named("sinh")},
      {"Softplus", named("softplus")},
      {"Softsign", named("softsign")},
      {"Sum", named("add")},
      {"Swish", row([](Value x, Value alpha) { return ops::swish(x, alpha * x); }, {"alpha"})},
      {"Tan", named("tan")},
      {"Tanh", named("tanh")},
      {"ThresholdedRelu", row([](Value x, Value alpha) { return where(x > alpha, x, 0); }, {"alpha"})},
      {"Xor", named("bitwise_xor")},
  });
  return table;
}

}  // namespace pumice::onnx
