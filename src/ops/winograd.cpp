#include "ops/winograd.h"

#include <vector>

#include "ops/correlation_method.h"
#include "ops/matmul.h"

namespace pumice::ops {
namespace {

using Line = std::vector<Value>;

using namespace correlation_dims;
constexpr int kY = kFirstSpatial;
constexpr int kX = kY + 1;
constexpr int64_t kPoints = 16;
/// The points take four times the memory of the image and the output, so a batch goes in pieces of this size.
constexpr int64_t kMostElements = 1 << 20;

int64_t elements_per_sample(const Correlation& correlation) {
  return std::max(correlation.image.shape.from(kGroup).product(),
                  correlation.output.shape.from(kGroup).product());
}

Line transform_pixels(const Line& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }

Line transform_taps(const Line& g) {
  const Value ends = g[0] + g[2];
  return {g[0], (ends + g[1]) * 0.5, (ends - g[1]) * 0.5, g[2]};
}

/// Transforms the square that `element(y, x)` gives along both axes, and writes its 16 points.
void write_points(Expression& at, const View& points, int side, Line (*transform)(const Line&),
                  const std::function<Value(int, int)>& element) {
  std::vector<Line> rows;
  for (int y = 0; y < side; ++y) {
    Line row;
    for (int x = 0; x < side; ++x) row.push_back(element(y, x));
    rows.push_back(transform(row));
  }
  for (int x = 0; x < 4; ++x) {
    Line column;
    for (const Line& row : rows) column.push_back(row[x]);
    column = transform(column);
    for (int y = 0; y < 4; ++y) at.write(points.select(0, 4 * y + x), column[y]);
  }
}

/// As (point, group, filter, channel).
View transform_filter(Stream& stream, const Correlation& correlation) {
  const View& filter = correlation.filter;
  View points = empty(stream, DType::F32, Dims{kPoints} + filter.shape.slice(0, kY));
  for_each(stream, "winograd_filter", points.select(0, 0), [&](Expression& at) {
    write_points(at, points, 3, transform_taps,
                 [&](int y, int x) { return at.read(filter.select(kX, x).select(kY, y)); });
  });
  return points;
}

/// As (point, batch, group, channel, tile y, tile x), with the batch inside the channel in memory.
View empty_points(Stream& stream, const Dims& shape) {
  const Dims order{0, 1 + kGroup, 1 + kChannel, 1 + kBatch, 1 + kY, 1 + kX};
  return empty(stream, DType::F32, (Dims{kPoints} + shape).pick(order)).permute(inverse_permutation(order));
}

View transform_image(Stream& stream, const Correlation& correlation, const Dims& tiles) {
  const View& image = correlation.image;
  const Dims& padding = correlation.sliding.padding;
  View points = empty_points(stream, image.shape.slice(0, kY) + tiles);
  for_each(stream, "winograd_image", points.select(0, 0), [&](Expression& at) {
    const auto taps_inside = [&](int dim) {
      const Value first = at.coordinate(dim) * 2 - padding[dim - kY];
      const Value size = at.extent(image.shape[dim]);
      return Line{within(first, size), within(first + 1, size), within(first + 2, size),
                  within(first + 3, size)};
    };
    const Line rows = taps_inside(kY);
    const Line columns = taps_inside(kX);
    write_points(at, points, 4, transform_pixels, [&](int y, int x) {
      const View pixel = image.slice(kY, y - padding[0], tiles[0], 2).slice(kX, x - padding[1], tiles[1], 2);
      return at.read(pixel, {.guard = rows[y] & columns[x], .bounds = image.span()});
    });
  });
  return points;
}

/// One element of the output, which is a signed sum of 3 × 3 of its tile's points.
Value gather_output(Expression& at, const View& products) {
  const Value y = at.coordinate(kY);
  const Value x = at.coordinate(kX);
  const auto step = [&](int dim) { return at.stride(products, dim); };
  Value shift = y / 2 * step(1 + kY);
  shift = shift + x / 2 * step(1 + kX);
  shift = shift + ((y & 1) * 4 + (x & 1)) * step(0);
  const auto combine = [](Value position, const Line& three) {
    const Value rest = three[1] + three[2];
    return three[0] + where(position & 1, -rest, rest);
  };
  const View first_tile = products.slice(1 + kY, 0, 1).slice(1 + kX, 0, 1);
  Line rows;
  for (int row = 0; row < 3; ++row) {
    Line points;
    for (int column = 0; column < 3; ++column)
      points.push_back(at.read(first_tile.select(0, 4 * row + column), {.shift = shift}));
    rows.push_back(combine(x, points));
  }
  return combine(y, rows);
}

void correlate_piece(Stream& stream, const Correlation& correlation, const View& taps,
                     const std::optional<View>& bias) {
  const View& output = correlation.output;
  const Dims tiles{ceil_div(output.shape[kY], 2), ceil_div(output.shape[kX], 2)};
  const View pixels = transform_image(stream, correlation, tiles);
  const View products = empty_points(stream, output.shape.slice(0, kY) + tiles);

  const Dims batch{0, 1 + kGroup};
  const Dims places{1 + kBatch, 1 + kY, 1 + kX};
  contract(stream, {correlation.name,
                    DType::F32,
                    {taps.shape, {0, 1}, {2}, {3}},
                    [&](Expression& at) { return at.read(taps); },
                    {pixels.shape, batch, places, {1 + kChannel}},
                    [&](Expression& at) { return at.read(pixels); },
                    {products.shape, batch, {1 + kChannel}, places},
                    [&](Expression& at, Value sum) { at.write(products, sum); }});
  map(stream, "winograd_output", output, [&](Expression& at) {
    const Value sum = gather_output(at, products);
    return bias ? sum + at.read(*bias) : sum;
  });
}

}  // namespace

bool has_winograd_form(const Correlation& correlation) {
  const auto& [name, sliding, image, filter, output] = correlation;
  const Dims ones{1, 1};

  return image.dtype == DType::F32 && filter.shape.from(kY) == Dims{3, 3} && sliding.stride == ones &&
         sliding.dilation == ones && filter.shape[1] >= 16 && filter.shape[kChannel] >= 16 &&
         image.numel() > 0 && elements_per_sample(correlation) <= kMostElements &&
         filter.numel() <= 4 * kMostElements;
}

bool prefers_winograd(const Correlation& correlation, const backend::Capabilities& device) {
  // The image's transforms are repaid by many channels, and the filter's by many pixels.
  const Dims& filter = correlation.filter.shape;
  const int64_t pixels = correlation.output.shape.pick({kBatch, kY, kX}).product();
  return device.winograd && std::min(filter[1], filter[kChannel]) >= device.winograd->channels &&
         pixels >= device.winograd->pixels;
}

void correlate_by_winograd(Stream& stream, const Correlation& correlation, const std::optional<View>& bias) {
  const View taps = transform_filter(stream, correlation);
  const int64_t samples = correlation.image.shape[kBatch];
  const int64_t at_once =
      ceil_div(samples, ceil_div(samples, kMostElements / elements_per_sample(correlation)));
  for (int64_t first = 0; first < samples; first += at_once) {
    Correlation piece = correlation;
    for (View* view : {&piece.image, &piece.output})
      *view = view->slice(kBatch, first, std::min(at_once, samples - first));
    correlate_piece(stream, piece, taps, bias);
  }
}

}  // namespace pumice::ops
