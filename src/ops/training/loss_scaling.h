#pragma once

#include <span>

#include "ops/map.h"

/// Training in float16 multiplies the loss by a scale, so that small gradients do not vanish, and keeps the
/// scale as large as it can be without overflow.
namespace pumice::ops {

/// Multiplies each of `gradients` by the scalar `inverse_scale`. Sets the scalar `overflowed` to 1 if any
/// element was infinite or NaN, and otherwise leaves it.
void unscale(Stream& stream, std::span<const View> gradients, const View& inverse_scale,
             const View& overflowed);

struct ScaleSchedule {
  double growth;
  double backoff;
  /// How many steps in a row must pass with no overflow before the scale grows.
  int64_t interval;
};

/// All three views are scalars. `streak` counts those steps.
void update_scale(Stream& stream, const View& scale, const View& streak, const View& overflowed,
                  const ScaleSchedule& schedule);

}  // namespace pumice::ops
