#pragma once

#include <functional>
#include <optional>

#include "ops/map.h"

namespace pumice::ops {

/// In PyTorch's order.
enum class LossReduction : uint8_t { None, Mean, Sum };

/// Stores `loss_of` for each element of `like`, or their mean or sum in a scalar `out`.
void elementwise_loss(Stream& stream, std::string_view name, LossReduction reduction, const View& out,
                      const View& like, const std::function<Value(Expression&)>& loss_of);

/// The negative log-likelihood of scores (batch, class, ...) for a target (batch, ...).
struct NllLoss {
  View target;
  std::optional<View> class_weights;
  LossReduction reduction = LossReduction::Mean;
  int64_t ignored_class = -100;
  /// A scalar that the forward pass writes and the backward pass reads: what a mean divides by.
  View total_weight;
};

void nll_loss(Stream& stream, const NllLoss& loss, const View& out, const View& scores);
void nll_loss_backward(Stream& stream, const NllLoss& loss, const View& scores_gradient,
                       const View& loss_gradient);

}  // namespace pumice::ops
