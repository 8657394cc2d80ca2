#pragma once

#include <vector>

#include "ops/map.h"
#include "ops/recurrent/cells.h"

namespace pumice::ops {

/// One direction of a recurrent layer. An LSTM's gates are in LstmCell's order. A GRU's are the update, the
/// reset and the candidate.
struct RecurrentLayer {
  enum Kind : uint8_t { Plain, Gru, Lstm };

  Kind kind;
  CellFunctions<Value> functions;
  /// The input's share of the gates, as (step, batch, gate × width).
  View from_inputs;
  /// A state's share of `count` of those columns. The caller multiplies, since its weights may be quantised.
  std::function<View(const View& state, int64_t first, int64_t count)> from_state;
  bool is_reversed = false;
  /// Each sequence's steps. After those its states stand still, and its outputs are zero.
  std::optional<View> lengths;
  /// Whether a GRU resets its state's product, rather than the state.
  bool resets_product = false;
  /// See LstmCell. They are a vector of 3 × width.
  std::optional<View> peepholes;
  bool is_coupled = false;
};

/// Unrolls the layer, and writes each hidden state to `outputs`, as (step, batch, width). `states` are the
/// hidden one, and then an LSTM's memory. Gives the last.
std::vector<View> recur(Stream& stream, std::string_view name, const RecurrentLayer& layer,
                        const View& outputs, std::vector<View> states);

}  // namespace pumice::ops
