#include "ops/correlation.h"

#include <fmt/ranges.h>

#include "ops/matmul.h"
#include "ops/reduction.h"
#include "ops/winograd.h"

namespace pumice::ops {
namespace {

// Dimensions of the image and the output, then of the filter.
constexpr int kBatch = 0;
constexpr int kGroup = 1;
constexpr int kChannel = 2;
constexpr int kFirstSpatial = 3;

SlidingView windows_of(const Correlation& correlation) {
  return {correlation.image, correlation.sliding, correlation.output.shape.from(kFirstSpatial),
          correlation.filter.shape.from(kFirstSpatial)};
}

bool is_channels_last(const View& image) { return image.memory_order().back() == kChannel; }

/// The dimensions that make up one window, in the order in which the image holds them.
Dims window_dims(const View& image, int first_tap) {
  const Dims taps = Dims::range(first_tap, first_tap + image.rank() - kFirstSpatial);
  return is_channels_last(image) ? taps + Dims{kChannel} : Dims{kChannel} + taps;
}

Dims pixel_dims(const View& image) { return Dims{kBatch} + Dims::range(kFirstSpatial, image.rank()); }

Axes filter_axes(const Correlation& correlation) {
  return {correlation.filter.shape, {0}, {1}, window_dims(correlation.image, kFirstSpatial)};
}

Axes output_axes(const View& output) { return {output.shape, {kGroup}, {kChannel}, pixel_dims(output)}; }

/// With one channel and few filters in a group, a matrix product's tiles would be nearly empty.
bool is_depthwise(const Correlation& correlation) {
  const Dims& filter = correlation.filter.shape;
  return filter[0] > 1 && filter[1] <= 4 && filter[kChannel] == 1 && is_float(correlation.image.dtype) &&
         correlation.image.numel() > 0;
}

/// The direct kernel is 2-D. It keeps a stretch of an image row in registers, and sums for every filter.
bool has_direct_kernel(const Correlation& correlation) {
  const auto& [name, sliding, image, filter, output] = correlation;
  const int64_t span = 3 * sliding.stride.back() + (filter.shape.back() - 1) * sliding.dilation.back();
  return sliding.rank() <= 2 && span < 64 && sliding.stride[0] <= INT32_MAX &&
         sliding.dilation[0] <= INT32_MAX && filter.shape[1] <= 16 &&
         filter.shape[1] * filter.shape.back() <= 128 && is_float(image.dtype) && image.numel() > 0;
}

/// The direct kernel has a thread for every four pixels and cannot split its sum, so it needs many pixels.
bool prefers_direct_kernel(const Correlation& correlation) {
  const int64_t pixels = correlation.output.numel() / std::max<int64_t>(correlation.filter.shape[1], 1);
  return is_depthwise(correlation) || pixels >= 64 * correlation.filter.shape.from(kChannel).product();
}

void correlate_directly(Stream& stream, const Correlation& correlation,
                        const std::function<void(Expression&, Value)>& store) {
  const auto& [name, sliding, image, filter, output] = correlation;
  const int rank = sliding.rank();
  graph::DirectConvolution family{{1, 1}, {1, 1}};
  Dims padded;
  for (int axis = 0; axis < rank; ++axis) {
    family.stride[2 - rank + axis] = static_cast<int32_t>(sliding.stride[axis]);
    family.dilation[2 - rank + axis] = static_cast<int32_t>(sliding.dilation[axis]);
    padded.push_back((output.shape[kFirstSpatial + axis] - 1) * sliding.stride[axis] +
                     (filter.shape[kFirstSpatial + axis] - 1) * sliding.dilation[axis] + 1);
  }
  const Dims ones = Dims::filled(rank, 1);
  // Windows of one tap are just the padded image.
  const SlidingView pixels(image, {ones, sliding.padding, ones}, padded, ones);

  Expression load_image(pixels.shape(), {2, 1, rank - 1, rank + 1});
  load_image.yield(pixels.read(load_image));
  Expression load_filter(Dims{image.shape[kBatch]} + filter.shape, {2, 1, 1, rank - 1, 1});
  load_filter.yield(load_filter.read(filter));
  Expression result(output.shape, {2, 1, rank - 1, 1});
  store(result, result.given(0, image.dtype));
  stream.enqueue(make_node(name, family, load_image.finish(), load_filter.finish(), result.finish()));
}

constexpr std::string_view kProduct = "product";
constexpr std::string_view kDirect = "direct";
constexpr std::string_view kWinograd = "winograd";

std::string choose_method(Stream& stream, const Correlation& correlation) {
  backend::Choice choice{.candidates = {std::string(kProduct)}};
  const auto offer = [&](std::string_view method, bool preferred) {
    choice.candidates.emplace(preferred ? choice.candidates.begin() : choice.candidates.end(), method);
  };
  if (has_winograd_form(correlation)) offer(kWinograd, prefers_winograd(correlation, stream.capabilities()));
  if (has_direct_kernel(correlation)) offer(kDirect, prefers_direct_kernel(correlation));
  if (choice.candidates.size() == 1) return choice.candidates.front();

  const auto& [name, sliding, image, filter, output] = correlation;
  choice.problem =
      fmt::format("{} convolution {} filter {} stride {}{}", name_of(image.dtype),
                  fmt::join(output.shape, "x"), fmt::join(filter.shape.from(kChannel), "x"),
                  fmt::join(sliding.stride, "x"), is_channels_last(image) ? " channels-last" : "");
  return choice.candidates[stream.choose(choice)];
}

void correlate_depthwise_into_filter(Stream& stream, const Correlation& correlation) {
  const int rank = correlation.sliding.rank();
  const SlidingView windows = windows_of(correlation);
  View output = correlation.output;
  View filter = correlation.filter.select(kChannel, 0).repeat(kBatch, 1);
  for (int axis = 0; axis < rank; ++axis) {
    output = output.repeat(output.rank(), correlation.filter.shape[kFirstSpatial + axis]);
    filter = filter.repeat(kFirstSpatial, 1);
  }
  reduce(stream, {correlation.name,
                  output,
                  pixel_dims(correlation.image),
                  {Reducer::Sum},
                  [&](Expression& at) { at.yield(at.read(output) * windows.read(at)); },
                  [&](Expression& tap) { tap.write(filter, tap.given(0, output.dtype)); }});
}

}  // namespace

void correlate(Stream& stream, const Correlation& correlation, const std::optional<View>& bias) {
  const auto store = [&](Expression& at, Value sum) {
    at.write(correlation.output, bias ? sum + at.read(*bias) : sum);
  };
  const std::string method = choose_method(stream, correlation);
  if (method == kDirect) return correlate_directly(stream, correlation, store);
  if (method == kWinograd) return correlate_by_winograd(stream, correlation, bias);
  const View& image = correlation.image;
  const SlidingView windows = windows_of(correlation);
  contract(stream, {correlation.name,
                    image.dtype,
                    filter_axes(correlation),
                    [&](Expression& at) { return at.read(correlation.filter); },
                    {windows.shape(), {kGroup}, pixel_dims(image), window_dims(image, image.rank())},
                    [&](Expression& at) { return windows.read(at); },
                    output_axes(correlation.output),
                    store});
}

void correlate_into_filter(Stream& stream, const Correlation& correlation) {
  if (is_depthwise(correlation)) {
    correlate_depthwise_into_filter(stream, correlation);
    return;
  }
  const View& image = correlation.image;
  const SlidingView windows = windows_of(correlation);
  contract(stream, {correlation.name,
                    image.dtype,
                    output_axes(correlation.output),
                    [&](Expression& at) { return at.read(correlation.output); },
                    {windows.shape(), {kGroup}, window_dims(image, image.rank()), pixel_dims(image)},
                    [&](Expression& at) { return windows.read(at); },
                    filter_axes(correlation),
                    [&](Expression& at, Value sum) { at.write(correlation.filter, sum); }});
}

}  // namespace pumice::ops
