// Recurrent layers, unrolled. One product serves the inputs of all steps, and each step adds one for its
// state.

#include "operators/integers.h"
#include "operators/products.h"
#include "operators/quantization.h"
#include "operators/table.h"
#include "ops/elementwise/formulas.h"
#include "ops/products/matmul.h"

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

/// One step in one direction.
struct Cell {
  const Call& call;
  int64_t width;
  /// The input's share of the gates, as (batch, gate × width).
  View from_input;
  Weights weights;
  std::optional<View> bias;

  View gate(const View& gates, int64_t number) const { return gates.slice(1, number * width, width); }

  /// A state's share of `count` gates.
  View from_state(const View& state, int64_t first, int64_t count) const {
    return weights.multiply(call, state, first * width, count * width, bias);
  }

  Value sum(Expression& at, const View& state_gates, int64_t number) const {
    const Value input = at.read(gate(from_input, number));
    return input + at.read(gate(state_gates, number));
  }
};

/// The hidden state, and then any other.
using States = std::vector<View>;

States plain_step(const Cell& cell, const States& states) {
  const View gates = cell.from_state(states[0], 0, 1);
  return {cell.call.map(states[0].shape, [&](Expression& at) { return tanh(cell.sum(at, gates, 0)); })};
}

States gru_step(const Cell& cell, const States& states) {
  enum Gate : uint8_t { kUpdate, kReset, kCandidate };
  const View& hidden = states[0];
  const View gates = cell.from_state(hidden, kUpdate, 2);
  const auto reset = [&](const View& view) {
    return cell.call.map(hidden.shape, [&](Expression& at) {
      const Value share = ops::sigmoid(cell.sum(at, gates, kReset));
      return share * at.read(view);
    });
  };
  const View remembered = cell.call.node.flag("linear_before_reset")
                              ? reset(cell.from_state(hidden, kCandidate, 1))
                              : cell.from_state(reset(hidden), kCandidate, 1);
  return {cell.call.map(hidden.shape, [&](Expression& at) {
    const Value update = ops::sigmoid(cell.sum(at, gates, kUpdate));
    const Value fresh = at.read(cell.gate(cell.from_input, kCandidate));
    const Value candidate = tanh(fresh + at.read(remembered));
    return candidate + update * (at.read(hidden) - candidate);
  })};
}

States lstm_step(const Cell& cell, const States& states) {
  enum Gate : uint8_t { kInput, kOutput, kForget, kCandidate };
  const View gates = cell.from_state(states[0], 0, 4);
  States next{cell.call.result(states[0].shape), cell.call.result(states[0].shape)};
  ops::for_each(cell.call.stream, cell.call.node.type, next[0], [&](Expression& at) {
    const auto opening = [&](Gate gate) { return ops::sigmoid(cell.sum(at, gates, gate)); };
    const Value candidate = tanh(cell.sum(at, gates, kCandidate));
    const Value added = opening(kInput) * candidate;
    const Value old = at.read(states[1]);
    const Value memory = opening(kForget) * old + added;
    at.write(next[0], opening(kOutput) * tanh(memory));
    at.write(next[1], memory);
  });
  return next;
}

struct Layer {
  int64_t gates;
  size_t states;
  States (*step)(const Cell&, const States&);
  /// Those of one direction. They are ONNX's defaults.
  std::vector<std::string> activations;
};

/// Fills one direction's part of `outputs`, which are (step, direction, batch, width) and then the last
/// states.
void run_direction(const Call& call, const Layer& layer, const View& x, int64_t direction,
                   const Results& outputs) {
  const int64_t width = outputs[0].shape[3];
  const auto part = [&](size_t index, const Dims& shape) {
    ops::require_shape(call.node.type, "a weight or state", call[index], Dims{outputs[0].shape[1]} + shape);
    return call[index].select(0, direction);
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
  Cell cell{call, width, {}, weights(kStateWeights, kStateScales, width), bias(1)};
  const View all_steps = call.reshape(x, {x.shape[0] * x.shape[1], x.shape[2]});
  const View from_inputs = call.reshape(
      weights(kInputWeights, kInputScales, x.shape[2]).multiply(call, all_steps, 0, rows, bias(0)),
      {x.shape[0], x.shape[1], rows});
  const Dims shape{x.shape[1], width};
  const auto zero = [](Expression& at) { return at.constant(0, DType::F32); };
  States states;
  for (size_t index = kInitialState; index < kInitialState + layer.states; ++index)
    states.push_back(call.has(index) ? part(index, shape) : call.map(shape, zero));

  const bool is_reversed = direction == 1 || call.node.text("direction") == "reverse";
  for (int64_t count = 0; count < x.shape[0]; ++count) {
    const int64_t step = is_reversed ? x.shape[0] - 1 - count : count;
    cell.from_input = from_inputs.select(0, step);
    states = layer.step(cell, states);
    call.copy(outputs[0].select(0, step).select(0, direction), states[0]);
  }
  for (size_t index = 0; index < layer.states; ++index)
    call.copy(outputs[1 + index].select(0, direction), states[index]);
}

Operator recurrent(const Layer& layer) {
  const auto run = [=](const Call& call) {
    const View x = call.of_rank_at_least(3);
    const int64_t directions = call.node.text("direction") == "bidirectional" ? 2 : 1;
    const Dims state{directions, x.shape[1],
                     call.of_rank_at_least(3, kStateWeights).shape[call.has(kStateScales) ? 1 : 2]};
    Results outputs = call.result(Dims{x.shape[0]} + state);
    for (size_t index = 0; index < layer.states; ++index) outputs.push_back(call.result(state));
    for (int64_t direction = 0; direction < directions; ++direction)
      run_direction(call, layer, x, direction, outputs);
    return outputs;
  };
  const auto check = [=](const Node& node) {
    require_one_of(node, "direction", {"forward", "reverse", "bidirectional"});
    require<Unsupported>(!node.has_input(kStepCounts), "its sequences have lengths of their own");
    require<Unsupported>(!node.has_input(kPeepholes) && !node.flag("input_forget") && !node.flag("layout") &&
                             !node.attributes.contains("clip"),
                         "it has peepholes, coupled gates, clipping or the batch first");
    const auto named = node.find<std::vector<std::string>>("activations").value_or(layer.activations);
    for (size_t index = 0; index < named.size(); ++index)
      require<Unsupported>(named[index] == layer.activations[index % layer.activations.size()], "it uses {}",
                           named[index]);
  };
  return {run, check};
}

}  // namespace

Table recurrent_operators() {
  const Operator lstm = recurrent({4, 2, lstm_step, {"Sigmoid", "Tanh", "Tanh"}});
  return {
      {"GRU", recurrent({3, 1, gru_step, {"Sigmoid", "Tanh"}})},
      {"LSTM", lstm},
      {"RNN", recurrent({1, 1, plain_step, {"Tanh"}})},
      {"com.microsoft.DynamicQuantizeLSTM", lstm},
  };
}

}  // namespace pumice::onnx
