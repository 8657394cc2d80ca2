#include "ops/recurrent/layer.h"

namespace pumice::ops {
namespace {

/// Queues one step's products, and gives the formula of its next states.
class RecurrentStep {
 public:
  using Formula = std::function<std::vector<Value>(Expression&)>;

  RecurrentStep(const RecurrentLayer& layer, int64_t step, const std::vector<View>& states)
      : layer_(layer),
        states_(states),
        width_(states[0].shape[1]),
        from_input_(layer.from_inputs.select(0, step)) {}

  Formula plain() const {
    return [this, gates = from_state(states_[0], 0, 1)](Expression& at) {
      return std::vector{layer_.functions.candidate(sum(at, gates, 0))};
    };
  }

  Formula gru(Stream& stream, std::string_view name, DType dtype) const {
    enum Gate : uint8_t { kUpdate, kReset, kCandidate };
    const View gates = from_state(states_[0], kUpdate, 2);
    const auto reset = [&](const View& past) {
      View out = empty(stream, dtype, past.shape);
      map(stream, name, out, [&](Expression& at) {
        const Value opening = sum(at, gates, kReset);
        return gru_remembered(layer_.functions, opening, at.read(past));
      });
      return out;
    };
    const View remembered = layer_.resets_product ? reset(from_state(states_[0], kCandidate, 1))
                                                  : from_state(reset(states_[0]), kCandidate, 1);
    return [this, gates, remembered](Expression& at) {
      const std::array x{sum(at, gates, kUpdate), at.read(gate(from_input_, kCandidate)), at.read(remembered),
                         at.read(states_[0])};
      return std::vector{gru_step(layer_.functions, x[0], x[1], x[2], x[3])};
    };
  }

  Formula lstm() const {
    return [this, gates = from_state(states_[0], 0, 4)](Expression& at) {
      LstmCell<Value> cell{sum(at, gates, 0), sum(at, gates, 1), sum(at, gates, 2), sum(at, gates, 3), {},
                           layer_.is_coupled};
      if (const std::optional<View>& all = layer_.peepholes)
        cell.peepholes = std::array{at.read(gate(*all, 0)), at.read(gate(*all, 1)), at.read(gate(*all, 2))};
      const auto [hidden, memory] = cell.step(layer_.functions, at.read(states_[1]));
      return std::vector{hidden, memory};
    };
  }

 private:
  View gate(const View& gates, int64_t number) const {
    return gates.slice(gates.rank() - 1, number * width_, width_);
  }
  View from_state(const View& state, int64_t first, int64_t count) const {
    return layer_.from_state(state, first * width_, count * width_);
  }
  Value sum(Expression& at, const View& state_gates, int64_t number) const {
    const Value input = at.read(gate(from_input_, number));
    return input + at.read(gate(state_gates, number));
  }

  const RecurrentLayer& layer_;
  const std::vector<View>& states_;
  int64_t width_;
  View from_input_;
};

}  // namespace

std::vector<View> recur(Stream& stream, std::string_view name, const RecurrentLayer& layer,
                        const View& outputs, std::vector<View> states) {
  const int64_t steps = outputs.shape[0];
  for (int64_t count = 0; count < steps; ++count) {
    const int64_t index = layer.is_reversed ? steps - 1 - count : count;
    const RecurrentStep step(layer, index, states);
    const RecurrentStep::Formula formula = layer.kind == RecurrentLayer::Lstm ? step.lstm()
                                           : layer.kind == RecurrentLayer::Gru
                                               ? step.gru(stream, name, outputs.dtype)
                                               : step.plain();
    std::vector<View> next;
    for (const View& state : states) next.push_back(empty(stream, outputs.dtype, state.shape));
    for_each(stream, name, next[0], [&](Expression& at) {
      std::vector<Value> values = formula(at);
      Value output = values[0];
      if (layer.lengths) {
        const Value length = at.read(layer.lengths->repeat(1, 1));
        at.fault_if(!within(length, at.extent(steps + 1)),
                    std::string(name) + ": a sequence's length was out of range");
        const Value goes_on = at.extent(index) < length;
        output = where(goes_on, output, 0);
        for (size_t state = 0; state < states.size(); ++state)
          values[state] = where(goes_on, values[state], at.read(states[state]));
      }
      for (size_t state = 0; state < states.size(); ++state) at.write(next[state], values[state]);
      at.write(outputs.select(0, index), output);
    });
    states = std::move(next);
  }
  return states;
}

}  // namespace pumice::ops
