#include "operators/integers.h"
#include "operators/products.h"
#include "operators/quantization.h"
#include "operators/table.h"
#include "ops/elementwise/formulas.h"
#include "ops/products/matmul.h"
#include "ops/recurrent/layer.h"

namespace pumice::onnx {
namespace {

enum RecurrentInput : uint8_t {
  kSteps,
  kInputWeights,
  kStateWeights,
  kBiases,
  kStepCounts,
  kInitialState,
  kPeepholes = 7,
  /// DynamicQuantizeLSTM's. Each is followed by the zero points.
  kInputScales,
  kStateScales = 10
};

/// One direction's weights for the input or for the state.
struct Weights {
  /// (feature, gate × width).
  View matrix;
  /// If the matrix holds centred codes. It has one element, or one for each column.
  std::optional<View> scales;

  /// `x` times the columns from `first` on, plus that part of `bias`. Beside codes, `x` is quantised too.
  View multiply(const Call& call, const View& x, int64_t first, int64_t count,
                const std::optional<View>& bias) const {
    const auto part = [&](const View& all) {
      return all.expand(broadcast(all.shape, {matrix.shape[1]}))
          .slice(std::max(all.rank() - 1, 0), first, count);
    };
    View out = call.result({x.shape[0], count});
    if (!scales) {
      ops::matmul(call.stream, call.node.type, out, x, part(matrix),
                  bias ? std::optional(ops::Accumulate{part(*bias)}) : std::nullopt);
      return out;
    }
    const auto [codes, scale, zero] = quantize_dynamically(call, x);
    const View sums = matrix_product(call, centred(call, codes, zero), part(matrix), DType::I32);
    call.write(out, [&, step = scale](Expression& at) {
      const Value factor = at.read(step);
      const Value both = factor * at.read(part(*scales));
      const Value product = both * at.read(sums);
      return bias ? product + at.read(part(*bias)) : product;
    });
    return out;
  }
};

struct Layer {
  ops::RecurrentLayer::Kind kind;
  int64_t gates;
  size_t states;
  /// Those of one direction. They are ONNX's defaults.
  std::vector<std::string> activations;
};

using Activation = std::function<Value(const Value&)>;

Activation activation_named(const std::string& name) {
  static const std::map<std::string, Activation> known{
      {"Relu", ops::relu}, {"Sigmoid", ops::sigmoid}, {"Tanh", graph::tanh}};
  require<Unsupported>(known.contains(name), "it uses {}", name);
  return known.at(name);
}

ops::CellFunctions<Value> cell_functions(const Node& node, const Layer& layer, size_t direction) {
  const auto names = node.find<std::vector<std::string>>("activations").value_or(layer.activations);
  require(!names.empty(), "its list of activations is empty");
  const size_t count = layer.activations.size();
  const auto named = [&](size_t number) {
    return activation_named(names[(direction * count + std::min(number, count - 1)) % names.size()]);
  };
  const auto clipped = [limit = node.find<float>("clip")](const Activation& activation) -> Activation {
    return [=](const Value& x) { return activation(limit ? ops::clamp(x, -*limit, *limit) : x); };
  };
  return {clipped(named(0)), clipped(named(1)), named(2)};
}

/// A tensor of steps or states, as (step or direction, batch, width), or back again.
View batch_second(const Node& node, const View& view) {
  return node.flag("layout") ? view.transpose(0, 1) : view;
}

/// Fills one direction's part of `outputs`, which are (step, direction, batch, width) and then the last
/// states. One product serves the inputs of all steps.
void run_direction(const Call& call, const Layer& layer, const View& x, int64_t direction,
                   const Results& outputs) {
  const int64_t width = outputs[0].shape[3];
  const auto part = [&](size_t index, const Dims& shape) {
    const bool is_state = index >= kInitialState && index < kPeepholes;
    const View all = is_state ? batch_second(call.node, call.of_rank_at_least(3, index)) : call[index];
    ops::require_shape(call.node.type, "a weight or state", all, Dims{outputs[0].shape[1]} + shape);
    return all.select(0, direction);
  };
  const int64_t rows = layer.gates * width;
  const auto weights = [&](RecurrentInput input, RecurrentInput scales, int64_t features) -> Weights {
    if (!call.has(scales)) return {part(input, {rows, features}).transpose(0, 1)};
    const Dims each = call.shape(scales).size() == 1 ? Dims{} : Dims{rows};
    return {centred(call, part(input, {features, rows}), part(scales + 1, each)), part(scales, each)};
  };
  const auto bias = [&](int64_t number) {
    return call.has(kBiases) ? std::optional(part(kBiases, {2 * rows}).slice(0, number * rows, rows))
                             : std::nullopt;
  };
  const Weights of_state = weights(kStateWeights, kStateScales, width);
  const std::optional<View> state_bias = bias(1);
  const View all_steps = call.reshape(x, {x.shape[0] * x.shape[1], x.shape[2]});
  const View from_inputs = call.reshape(
      weights(kInputWeights, kInputScales, x.shape[2]).multiply(call, all_steps, 0, rows, bias(0)),
      {x.shape[0], x.shape[1], rows});
  const Dims shape{x.shape[1], width};
  const auto zero = [](Expression& at) { return at.constant(0, DType::F32); };
  std::vector<View> states;
  for (size_t index = kInitialState; index < kInitialState + layer.states; ++index)
    states.push_back(call.has(index) ? part(index, shape) : call.map(shape, zero));

  const std::optional<View> lengths = call.optional(kStepCounts);
  if (lengths) ops::require_shape(call.node.type, "the lengths", *lengths, {x.shape[1]});
  const ops::RecurrentLayer unrolled{
      .kind = layer.kind,
      .functions = cell_functions(call.node, layer, direction),
      .from_inputs = from_inputs,
      .from_state = [&](const View& state, int64_t first,
                        int64_t count) { return of_state.multiply(call, state, first, count, state_bias); },
      .is_reversed = direction == 1 || call.node.text("direction") == "reverse",
      .lengths = lengths,
      .resets_product = call.node.flag("linear_before_reset"),
      .peepholes = call.has(kPeepholes) ? std::optional(part(kPeepholes, {3 * width})) : std::nullopt,
      .is_coupled = call.node.flag("input_forget")};
  states =
      ops::recur(call.stream, call.node.type, unrolled, outputs[0].select(1, direction), std::move(states));
  for (size_t index = 0; index < layer.states; ++index) {
    call.write(outputs[1 + index].select(0, direction), [&](Expression& at) {
      const Value last = at.read(states[index]);
      // The CPU provider gives an empty sequence zeros, and not its first state.
      return lengths ? where(at.read(lengths->repeat(1, 1)) > 0, last, 0) : last;
    });
  }
}

Operator recurrent(const Layer& layer) {
  const auto run = [=](const Call& call) {
    const View x = batch_second(call.node, call.of_rank_at_least(3));
    const int64_t directions = call.node.text("direction") == "bidirectional" ? 2 : 1;
    const Dims state{directions, x.shape[1],
                     call.of_rank_at_least(3, kStateWeights).shape[call.has(kStateScales) ? 1 : 2]};
    Results outputs = call.result(Dims{x.shape[0]} + state);
    for (size_t index = 0; index < layer.states; ++index) outputs.push_back(call.result(state));
    for (int64_t direction = 0; direction < directions; ++direction)
      run_direction(call, layer, x, direction, outputs);
    if (call.node.flag("layout")) outputs[0] = outputs[0].permute({2, 0, 1, 3});
    for (View& last : std::span(outputs).subspan(1)) last = batch_second(call.node, last);
    return outputs;
  };
  const auto check = [](const Node& node) {
    require_one_of(node, "direction", {"forward", "reverse", "bidirectional"});
    for (const std::string& name :
         node.find<std::vector<std::string>>("activations").value_or(std::vector<std::string>()))
      activation_named(name);
  };
  return {run, check};
}

}  // namespace

Table recurrent_operators() {
  using enum ops::RecurrentLayer::Kind;
  const Operator lstm = recurrent({Lstm, 4, 2, {"Sigmoid", "Tanh", "Tanh"}});
  return {
      {"GRU", recurrent({Gru, 3, 1, {"Sigmoid", "Tanh"}})},
      {"LSTM", lstm},
      {"RNN", recurrent({Plain, 1, 1, {"Tanh"}})},
      {"com.microsoft.DynamicQuantizeLSTM", lstm},
  };
}

}  // namespace pumice::onnx
