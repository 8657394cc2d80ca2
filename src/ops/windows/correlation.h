#pragma once

#include <optional>

#include "ops/products/precision.h"
#include "ops/windows/sliding.h"

namespace pumice::ops {

/// The two sums behind every pass of a convolution, on views whose groups are a dimension of their own.
/// Padding may be negative, and the output may reach past the image's far edge.
struct Correlation {
  std::string_view name;
  Sliding sliding;
  View image;   ///< (batch, group, channel, x...)
  View filter;  ///< (group, filter, channel, tap...)
  View output;  ///< (batch, group, filter, position...)
};

/// Whether a faster method may round worse than a plain sum does.
enum class Rounding : uint8_t { MayGrow, AsPlainSum };

/// Writes the output. `bias` broadcasts to it. `whole` is the result that it is a piece of, if any.
void correlate(Stream& stream, const Correlation& correlation, const std::optional<View>& bias,
               Precision precision, Rounding rounding = Rounding::MayGrow,
               std::optional<graph::ByteRange> whole = std::nullopt);

/// Writes the filter, with the sum over the batch of each output times its window.
void correlate_into_filter(Stream& stream, const Correlation& correlation, Precision precision);

}  // namespace pumice::ops
