#pragma once

#include <optional>
#include <variant>

#include "ops/map.h"

/// One step for one parameter, as one node. All of a parameter's tensors have its shape.
namespace pumice::ops {

/// What the optimizers share. The views apart from the first two have one element.
struct Descent {
  View parameter;
  View gradient;
  std::variant<double, View> learning_rate;
  double weight_decay = 0;
  bool maximises = false;
  /// The gradient is first divided by this, in place.
  std::optional<View> gradient_scale;
  /// If this is not zero the step is skipped, with no wait to find that out.
  std::optional<View> overflowed;
};

struct Sgd {
  /// Absent without momentum.
  std::optional<View> velocity;
  double momentum = 0;
  double dampening = 0;
  bool nesterov = false;
  /// The velocity holds nothing yet.
  bool is_first_step = false;
};

struct Adam {
  View mean;
  View square;
  /// For AMSGrad.
  std::optional<View> largest_square;
  /// The steps so far, with this one.
  View count;
  double mean_decay;
  double square_decay;
  double epsilon;
  /// As in AdamW.
  bool decouples_weight_decay = false;
};

struct Adagrad {
  View sum;
  View count;
  double rate_decay;
  double epsilon;
};

void descend(Stream& stream, const Descent& descent, const Sgd& sgd);
void descend(Stream& stream, const Descent& descent, const Adam& adam);
void descend(Stream& stream, const Descent& descent, const Adagrad& adagrad);

}  // namespace pumice::ops
