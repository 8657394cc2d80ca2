#include "ops/windows/correlation_method.h"

#include <fmt/ranges.h>

#include "base/settings.h"
#include "ops/windows/winograd.h"

namespace pumice::ops {
namespace {

using namespace correlation_dims;

/// As tuning files have them.
constexpr std::string_view kMethodNames[] = {"product", "direct", "winograd", "winograd-4"};

/// The methods that could serve, with the default first.
class Offers {
 public:
  void add(Method method, bool is_preferred) {
    if (method >= Method::Winograd && !settings().winograd) return;
    methods_.insert(is_preferred ? methods_.begin() : methods_.end(), method);
  }

  Method choose(Stream& stream, std::string_view sum, const Correlation& correlation) const {
    if (methods_.size() == 1) return methods_.front();
    const auto& [name, sliding, image, filter, output] = correlation;
    backend::Choice choice{
        fmt::format("{} {} {} filter {} stride {}{}", name_of(image.dtype), sum, fmt::join(output.shape, "x"),
                    fmt::join(filter.shape.from(kChannel), "x"), fmt::join(sliding.stride, "x"),
                    is_channels_last(image) ? " channels-last" : "")};
    for (const Method method : methods_)
      choice.candidates.emplace_back(kMethodNames[static_cast<size_t>(method)]);
    return methods_[stream.choose(choice)];
  }

 private:
  std::vector<Method> methods_{Method::Product};
};

/// The direct kernel is 2-D. It keeps a stretch of an image row in registers, and sums for every filter.
bool has_direct_kernel(const Correlation& correlation) {
  const auto& [name, sliding, image, filter, output] = correlation;
  const int64_t span = 3 * sliding.stride.back() + (filter.shape.back() - 1) * sliding.dilation.back();
  return sliding.rank() <= 2 && span < 64 && sliding.stride[0] <= INT32_MAX &&
         sliding.dilation[0] <= INT32_MAX && filter.shape[1] <= 16 &&
         filter.shape[1] * filter.shape.back() <= 128 && is_float(image.dtype) && image.numel() > 0;
}

/// The direct kernel cannot split its sum, so it needs many pixels.
bool prefers_direct_kernel(const Correlation& correlation) {
  const int64_t pixels = correlation.output.numel() / std::max<int64_t>(correlation.filter.shape[1], 1);
  return is_depthwise(correlation) || pixels >= 64 * correlation.filter.shape.from(kChannel).product();
}

/// Whether `CachedConvolutions` can hold a few rows of windows, in float32.
bool fits_in_cache(const Correlation& correlation) {
  const auto& [name, sliding, image, filter, output] = correlation;
  if (sliding.rank() > 2 || arithmetic_type(image.dtype) != DType::F32 || image.numel() == 0 ||
      output.numel() == 0)
    return false;
  for (int axis = 0; axis < sliding.rank(); ++axis) {
    const int64_t span = (filter.shape[kFirstSpatial + axis] - 1) * sliding.dilation[axis];
    if (span + sliding.stride[axis] > 96) return false;
  }
  return true;
}

/// Offers both sizes of tile, and prefers the cheapest of those and the product.
void offer_mapped_winograd(Offers& offers, const Correlation& correlation,
                           const backend::MappedWinograd& device, Rounding rounding) {
  if (!has_winograd_form(correlation)) return;
  int64_t cheapest = correlation.output.numel() * correlation.filter.shape.from(kChannel).product();
  for (const Method method : {Method::Winograd, Method::LargeWinograd}) {
    const int side = winograd_tile(method);
    const int64_t cost = winograd_cost(correlation, side, device);
    offers.add(method, cost < cheapest && side <= device.largest_tile &&
                           (side == 2 || rounding == Rounding::MayGrow));
    cheapest = std::min(cheapest, cost);
  }
}

/// Offers both sizes of tile, and prefers one if it is clearly cheaper than the product.
void offer_cached_winograd(Offers& offers, const Correlation& correlation,
                           const backend::CachedConvolutions& costs, Rounding rounding) {
  const auto& [name, sliding, image, filter, output] = correlation;
  const Dims ones{1, 1};
  const int64_t filters = filter.shape[1];
  const int64_t channels = filter.shape[kChannel];
  if (filter.shape.from(kFirstSpatial) != Dims{3, 3} || sliding.stride != ones || sliding.dilation != ones ||
      filter.shape[0] != 1 || std::min(filters, channels) < 8 || filter.numel() > 1 << 23) {
    return;
  }
  const auto tiles = [&](int side) {
    return output.shape[kBatch] * ceil_div(output.shape[kFirstSpatial], side) *
           ceil_div(output.shape.back(), side);
  };
  const int64_t pairs = round_up(filters, 16) * channels;
  int64_t cheapest = image.dtype == DType::BF16 && costs.has_faster_bfloat16 ? 0 : 9 * tiles(1) * pairs;
  for (const Method method : {Method::Winograd, Method::LargeWinograd}) {
    const int side = winograd_tile(method);
    const int64_t for_a_tile =
        pairs + costs.tile_point_cost * (round_up(filters, 16) + round_up(channels, 16));
    const int64_t cost =
        (side + 2) * (side + 2) * (tiles(side) * for_a_tile + costs.filter_point_cost * pairs);
    // The smaller tile adds and halves, so the few digits of 16-bit floats stay exact.
    offers.add(method, cost < cheapest &&
                           (side == 2 || (image.dtype == DType::F32 && rounding == Rounding::MayGrow)));
    cheapest = std::min(cheapest, cost);
  }
}

}  // namespace

bool is_depthwise(const Correlation& correlation) {
  const Dims& filter = correlation.filter.shape;
  return filter[0] > 1 && filter[1] <= 4 && filter[kChannel] == 1 && is_float(correlation.image.dtype) &&
         correlation.image.numel() > 0;
}

bool is_channels_last(const View& image) { return image.memory_order().back() == kChannel; }

Method choose_method(Stream& stream, const Correlation& correlation, Rounding rounding) {
  Offers offers;
  if (const auto& cached = stream.capabilities().cached_convolutions; !cached) {
    offer_mapped_winograd(offers, correlation, stream.capabilities().mapped_winograd, rounding);
    if (has_direct_kernel(correlation)) offers.add(Method::Direct, prefers_direct_kernel(correlation));
  } else if (fits_in_cache(correlation)) {
    const bool is_dense = correlation.sliding.stride.product() == 1;
    const bool has_one_tap = correlation.filter.shape.from(kFirstSpatial).product() == 1;
    if (is_depthwise(correlation) || (is_dense && correlation.filter.shape[1] <= 16))
      offers.add(Method::Direct,
                 is_depthwise(correlation) || (!has_one_tap && prefers_direct_kernel(correlation)));
    offer_cached_winograd(offers, correlation, *cached, rounding);
  }
  return offers.choose(stream, "convolution", correlation);
}

Method choose_filter_method(Stream& stream, const Correlation& correlation) {
  const auto& cached = stream.capabilities().cached_convolutions;
  if (!cached || !fits_in_cache(correlation)) return Method::Product;
  if (is_depthwise(correlation)) return Method::Direct;
  Offers offers;
  offer_cached_winograd(offers, correlation, *cached, Rounding::MayGrow);
  return offers.choose(stream, "filter gradient", correlation);
}

}  // namespace pumice::ops
