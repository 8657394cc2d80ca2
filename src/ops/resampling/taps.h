#pragma once

#include <memory>

#include "ops/resampling/resample.h"

namespace pumice::ops {

/// A linear map along one dimension, in which each output is a weighted sum of a few inputs. Its transpose
/// has the same form, so a backward pass gathers too, and gives the same bits every time.
struct Taps {
  /// As (output, tap).
  View sources;
  /// Likewise. With none there is one tap, which copies.
  std::optional<View> weights;
  /// The outputs that these are for, if not all.
  std::optional<View> targets;
};

/// The taps of `axis` over so many `inputs`, or those of its transpose, to be applied in order. The tables
/// that were used last stay on the device, so `stream` must never close.
std::shared_ptr<const std::vector<Taps>> taps_of(LiveStream& stream, const Resampling& axis, int64_t inputs,
                                                 DType weight_type, bool is_transposed);

}  // namespace pumice::ops
