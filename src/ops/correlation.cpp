#include "ops/correlation.h"

#include "ops/matmul.h"
#include "ops/reduction.h"

namespace pumice::ops {
namespace {

// Dimensions of the image and the output, then of the filter.
constexpr int kBatch = 0;
constexpr int kGroup = 1;
constexpr int kChannel = 2;
constexpr int kFirstSpatial = 3;

Windows windows_of(const Correlation& correlation) {
  return {correlation.image, correlation.sliding, correlation.output.shape.from(kFirstSpatial),
          correlation.filter.shape.from(kFirstSpatial)};
}

/// The dimensions that make up one window, in the order in which the image holds them.
Dims window_dims(const View& image, int first_tap) {
  const Dims taps = Dims::range(first_tap, first_tap + image.rank() - kFirstSpatial);
  return image.memory_order().back() == kChannel ? taps + Dims{kChannel} : Dims{kChannel} + taps;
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

/// The direct kernel is 2-D, and keeps a stretch of an image row in registers.
bool has_direct_kernel(const Correlation& correlation) {
  const Sliding& sliding = correlation.sliding;
  const int64_t span =
      3 * sliding.stride.back() + (correlation.filter.shape.back() - 1) * sliding.dilation.back();
  return is_depthwise(correlation) && sliding.rank() <= 2 && span < 64 && sliding.stride[0] <= INT32_MAX &&
         sliding.dilation[0] <= INT32_MAX;
}

void correlate_depthwise(Stream& stream, const Correlation& correlation,
                         const std::function<void(Expression&, Value)>& store) {
  const auto& [name, sliding, image, filter, output] = correlation;
  const int rank = sliding.rank();
  graph::Depthwise family{{1, 1}, {1, 1}};
  Dims padded;
  for (int axis = 0; axis < rank; ++axis) {
    family.stride[2 - rank + axis] = static_cast<int32_t>(sliding.stride[axis]);
    family.dilation[2 - rank + axis] = static_cast<int32_t>(sliding.dilation[axis]);
    padded.push_back((output.shape[kFirstSpatial + axis] - 1) * sliding.stride[axis] +
                     (filter.shape[kFirstSpatial + axis] - 1) * sliding.dilation[axis] + 1);
  }
  const Dims planes = output.shape.slice(0, kFirstSpatial);
  const Dims ones = Dims::filled(rank, 1);
  // Windows of one tap are just the padded image.
  const Windows pixels(image.expand(planes + image.shape.from(kFirstSpatial)), {ones, sliding.padding, ones},
                       padded, ones);

  const auto port = [&](const Dims& shape, const std::function<void(Expression&)>& body) {
    const Dims axis_ranks{kFirstSpatial, rank - 1, shape.size() - kFirstSpatial - rank + 1};
    return Expression::build(shape, Dims::range(0, shape.size()), axis_ranks, body);
  };
  stream.enqueue(make_node(
      name, family, port(pixels.shape(), [&](Expression& at) { at.yield(pixels.read(at)); }),
      port(planes + filter.shape.from(kFirstSpatial),
           [&](Expression& at) { at.yield(at.read(correlation.filter.select(kChannel, 0))); }),
      port(output.shape, [&](Expression& at) { store(at, at.given(0, correlation.image.dtype)); })));
}

void correlate_depthwise_into_filter(Stream& stream, const Correlation& correlation) {
  const int rank = correlation.sliding.rank();
  const Windows windows = windows_of(correlation);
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
  if (has_direct_kernel(correlation)) {
    correlate_depthwise(stream, correlation, store);
    return;
  }
  const View& image = correlation.image;
  const Windows windows = windows_of(correlation);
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
  const Windows windows = windows_of(correlation);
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
