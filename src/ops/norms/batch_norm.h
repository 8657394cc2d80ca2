#pragma once

#include <optional>

#include "ops/map.h"

namespace pumice::ops {

/// The input is (batch, channel, ...). Every other view here has one element for each channel.
struct BatchNorm {
  View input;
  std::optional<View> weight;
  std::optional<View> bias;
  std::optional<View> running_mean;
  std::optional<View> running_variance;
  double epsilon = 1e-5;
  /// Taken off the count that divides the squared deviations, for the running variance.
  double correction = 1;
};

/// What training measures on the batch, and saves for the backward pass.
struct BatchStatistics {
  View mean;
  View inverse_deviation;
};

/// Normalises by the batch's own statistics, and moves the running ones towards them.
void batch_norm_training(Stream& stream, const BatchNorm& norm, double momentum, const View& out,
                         const BatchStatistics& saved);

/// Normalises by the running statistics.
void batch_norm_inference(Stream& stream, const BatchNorm& norm, const View& out);

struct BatchNormGradients {
  std::optional<View> input;
  std::optional<View> weight;
  std::optional<View> bias;
};

/// With nothing `saved`, this is the gradient of inference.
void batch_norm_backward(Stream& stream, const BatchNorm& norm, const std::optional<BatchStatistics>& saved,
                         const View& output_gradient, const BatchNormGradients& gradients);

}  // namespace pumice::ops
