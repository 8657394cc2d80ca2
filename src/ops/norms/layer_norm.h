#pragma once

#include <optional>

#include "ops/map.h"

namespace pumice::ops {

/// Normalises the input over its dimensions from `first_dim` on. Group norm is this too, on a view whose
/// groups are a dimension.
struct LayerNorm {
  View input;
  int first_dim;
  /// Broadcasts to the input.
  std::optional<View> weight;
  /// These have the input's dimensions before `first_dim`. The forward pass writes them.
  View mean;
  View inverse_deviation;
};

void layer_norm(Stream& stream, const LayerNorm& norm, const std::optional<View>& bias, double epsilon,
                const View& out);

void layer_norm_input_gradient(Stream& stream, const LayerNorm& norm, const View& input_gradient,
                               const View& output_gradient);

/// Both gradients have the input's rank, with 1 wherever the parameters broadcast.
void layer_norm_parameter_gradients(Stream& stream, const LayerNorm& norm, const View& weight_gradient,
                                    const View& bias_gradient, const View& output_gradient);

}  // namespace pumice::ops
