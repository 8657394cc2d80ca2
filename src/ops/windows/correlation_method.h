#pragma once

#include "ops/windows/correlation.h"

/// Chooses how a correlation is computed.
namespace pumice::ops {

/// Of the image and the output. The filter has its channel and taps in the same places.
namespace correlation_dims {
inline constexpr int kBatch = 0;
inline constexpr int kGroup = 1;
inline constexpr int kChannel = 2;
inline constexpr int kFirstSpatial = 3;
}  // namespace correlation_dims

/// Winograd's method comes with tiles of 2×2, and of 4×4.
enum class Method : uint8_t { Product, Direct, Winograd, LargeWinograd };

constexpr int winograd_tile(Method method) {
  return method == Method::LargeWinograd ? 4 : method == Method::Winograd ? 2 : 0;
}

Method choose_method(Stream& stream, const Correlation& correlation, Rounding rounding);
/// For the sum that writes the filter.
Method choose_filter_method(Stream& stream, const Correlation& correlation);

/// With one channel and few filters in a group, a matrix product's tiles would be nearly empty.
bool is_depthwise(const Correlation& correlation);
bool is_channels_last(const View& image);

}  // namespace pumice::ops
