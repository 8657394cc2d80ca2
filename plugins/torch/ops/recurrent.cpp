// PyTorch gives every accelerator these two fused cells, which the CPU lacks. Their formulas run on
// tensors, above autograd, and the stream fuses the parts.

#include "bridge.h"
#include "ops/recurrent/cells.h"

namespace pumice::pytorch {
namespace {

using Bias = std::optional<Tensor>;

Tensor biased(const Tensor& gates, const Bias& bias) {
  return bias && bias->defined() ? gates + *bias : gates;
}

const ops::CellFunctions<Tensor> kCellFunctions{at::sigmoid, at::tanh, at::tanh};

/// Each cell's last result is scratch for a fused backward pass.
Tensor no_workspace(const Tensor& like) { return at::empty({0}, like.options()); }

std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor& input_gates, const Tensor& hidden_gates,
                                             const Tensor& cell, const Bias& input_bias,
                                             const Bias& hidden_bias) {
  const auto gates = (biased(input_gates, input_bias) + biased(hidden_gates, hidden_bias)).chunk(4, 1);
  const ops::LstmCell<Tensor> sums{
      .input = gates[0], .output = gates[3], .forget = gates[1], .candidate = gates[2]};
  const auto [hidden, memory] = sums.step(kCellFunctions, cell);
  return {hidden, memory, no_workspace(cell)};
}

std::tuple<Tensor, Tensor> gru_cell(const Tensor& input_gates, const Tensor& hidden_gates,
                                    const Tensor& hidden, const Bias& input_bias, const Bias& hidden_bias) {
  const auto from_input = biased(input_gates, input_bias).chunk(3, 1);
  const auto from_hidden = biased(hidden_gates, hidden_bias).chunk(3, 1);
  const Tensor remembered =
      ops::gru_remembered(kCellFunctions, from_input[0] + from_hidden[0], from_hidden[2]);
  return {ops::gru_step(kCellFunctions, from_input[1] + from_hidden[1], from_input[2], remembered, hidden),
          no_workspace(hidden)};
}

void add_cells(torch::Library& library) {
  library.impl("_thnn_fused_lstm_cell", lstm_cell);
  library.impl("_thnn_fused_gru_cell", gru_cell);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { add_cells(library); }
// `inference_mode` skips autograd.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) { add_cells(library); }

}  // namespace pumice::pytorch
