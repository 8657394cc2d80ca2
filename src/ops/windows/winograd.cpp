#include "ops/windows/winograd.h"

#include <vector>

#include "ops/products/matmul.h"
#include "ops/windows/correlation_method.h"
#include "ops/windows/winograd_transforms.h"

namespace pumice::ops {
namespace {

using Line = std::vector<Value>;

using namespace correlation_dims;
constexpr int kY = kFirstSpatial;
constexpr int kX = kY + 1;

constexpr int64_t count_points(int side) { return int64_t{side + 2} * (side + 2); }

Dims count_tiles(const View& output, int side) {
  return {ceil_div(output.shape[kY], side), ceil_div(output.shape[kX], side)};
}

/// The points take up to four times the memory of the image and the output, so those go in even pieces: of
/// several samples, or of some of one's rows.
struct Pieces {
  Pieces(const Correlation& correlation, int side, int64_t most_elements) {
    const auto& [name, sliding, image, filter, output] = correlation;
    const auto even_length = [](int64_t whole, int64_t most) {
      return ceil_div(whole, ceil_div(whole, std::max<int64_t>(most, 1)));
    };
    const int64_t in_a_row =
        filter.shape[0] * std::max(filter.shape[1], filter.shape[kChannel]) * output.shape[kX];
    samples = even_length(output.shape[kBatch], most_elements / (in_a_row * output.shape[kY]));
    rows = side * even_length(ceil_div(output.shape[kY], side), most_elements / (in_a_row * side));
    count = ceil_div(output.shape[kBatch], samples) * ceil_div(output.shape[kY], rows);
  }

  int64_t samples;
  int64_t rows;
  int64_t count;
};

// A tile's elements are shifts of one view. As views of their own, they would take a GPU's scalar registers.

Value shift_to_point(Expression& at, const View& points, int side, int y, int x) {
  return at.stride(points, 0) * ((side + 2) * y + x);
}

void write_points(Expression& at, const View& points, int side, const WinogradTransform& transform,
                  const std::function<Value(int, int)>& element) {
  transform.apply(element, [&](int y, int x, Value point) {
    at.write(points.select(0, 0), point, {.shift = shift_to_point(at, points, side, y, x)});
  });
}

/// Squares of `width` pixels of an image, one for each tile, which may hang over its edges.
class Squares {
 public:
  Squares(Expression& at, const View& image, const Dims& tiles, int side, int width, const Dims& padding)
      : corners(image.slice(kY, -padding[0], tiles[0], side).slice(kX, -padding[1], tiles[1], side)),
        bounds_(image.span()) {
    for (const int axis : {0, 1}) {
      const Value first = at.coordinate(kY + axis) * side - at.argument(padding[axis], DType::I32);
      const Value size = at.extent(image.shape[kY + axis]);
      const Value stride = at.stride(image, kY + axis);
      for (int place = 0; place < width; ++place) {
        inside_[axis].push_back(within(first + place, size));
        shifts_[axis].push_back(stride * place);
      }
    }
  }

  /// From `corners`.
  graph::Reach reach(int y, int x) const {
    return {inside_[0][y] & inside_[1][x], shifts_[0][y] + shifts_[1][x], bounds_};
  }

  View corners;

 private:
  graph::ByteRange bounds_;
  std::array<Line, 2> inside_;
  std::array<Line, 2> shifts_;
};

/// As (point, group, filter, channel).
View transform_filter(Stream& stream, const View& filter, int side) {
  View points = empty(stream, DType::F32, Dims{count_points(side)} + filter.shape.slice(0, kY));
  for_each(stream, "winograd_filter", points.select(0, 0), [&](Expression& at) {
    write_points(at, points, side, WinogradTransform::taps_to_points(side),
                 [&](int y, int x) { return at.read(filter.select(kX, x).select(kY, y)); });
  });
  return points;
}

/// As (point, batch, group, channel, tile y, tile x). The channel is innermost in memory if it is in `image`,
/// and otherwise outside the batch.
View empty_points(Stream& stream, const View& image, const Dims& tiles, int side) {
  const Dims places{1 + kBatch, 1 + kY, 1 + kX};
  const Dims channel{1 + kChannel};
  const Dims order = Dims{0, 1 + kGroup} + (is_channels_last(image) ? places + channel : channel + places);
  const Dims shape = Dims{count_points(side)} + image.shape.slice(0, kY) + tiles;
  return empty(stream, DType::F32, shape.pick(order)).permute(inverse_permutation(order));
}

View transform_image(Stream& stream, const Correlation& correlation, const Dims& tiles, int side) {
  View points = empty_points(stream, correlation.image, tiles, side);
  for_each(stream, "winograd_image", points.select(0, 0), [&](Expression& at) {
    const Squares squares(at, correlation.image, tiles, side, side + 2, correlation.sliding.padding);
    write_points(at, points, side, WinogradTransform::pixels_to_points(side),
                 [&](int y, int x) { return at.read(squares.corners, squares.reach(y, x)); });
  });
  return points;
}

/// One element of a 2×2 tile is a signed sum of only 3 × 3 of its points. So each can be gathered alone, and
/// what follows the convolution can join this Map.
Value gather_output(Expression& at, const View& products) {
  const Value y = at.coordinate(kY);
  const Value x = at.coordinate(kX);
  const auto step = [&](int dim) { return at.stride(products, dim); };
  Value shift = y / 2 * step(1 + kY);
  shift = shift + x / 2 * step(1 + kX);
  shift = shift + ((y & 1) * 4 + (x & 1)) * step(0);
  const auto combine = [](Value position, const Line& three) {
    return three[0] + where(position & 1, -three[1], three[1]) + three[2];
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

void transform_products(Stream& stream, const View& products, const View& output, int side,
                        const std::optional<View>& bias) {
  if (side == 2) {
    map(stream, "winograd_output", output, [&](Expression& at) {
      const Value sum = gather_output(at, products);
      return bias ? sum + at.read(*bias) : sum;
    });
    return;
  }
  const View first_points = products.select(0, 0);
  for_each(stream, "winograd_output", first_points, [&](Expression& at) {
    const Squares squares(at, output, first_points.shape.from(kY), side, side, {0, 0});
    const std::optional<Value> addend = bias ? std::optional(at.read(*bias)) : std::nullopt;
    WinogradTransform::points_to_outputs(side).apply(
        [&](int y, int x) {
          return at.read(first_points, {.shift = shift_to_point(at, products, side, y, x)});
        },
        [&](int y, int x, Value sum) {
          at.write(squares.corners, addend ? sum + *addend : sum, squares.reach(y, x));
        });
  });
}

void correlate_piece(Stream& stream, const Correlation& correlation, int side, const View& taps,
                     const std::optional<View>& bias) {
  const Dims tiles = count_tiles(correlation.output, side);
  const View pixels = transform_image(stream, correlation, tiles, side);
  const View products = empty_points(stream, correlation.output, tiles, side);

  const Dims batch{0, 1 + kGroup};
  const Dims places{1 + kBatch, 1 + kY, 1 + kX};
  contract(stream, {correlation.name,
                    DType::F32,
                    {taps.shape, {0, 1}, {2}, {3}},
                    [&](Expression& at) { return at.read(taps); },
                    {pixels.shape, batch, places, {1 + kChannel}},
                    [&](Expression& at) { return at.read(pixels); },
                    {products.shape, batch, {1 + kChannel}, places},
                    [&](Expression& at, Value sum) { at.write(products, sum); },
                    Precision::Full});
  transform_products(stream, products, correlation.output, side, bias);
}

}  // namespace

bool has_winograd_form(const Correlation& correlation) {
  const auto& [name, sliding, image, filter, output] = correlation;
  constexpr int64_t kMostTaps = 1 << 24;
  const Dims ones{1, 1};
  // A piece would overwrite what the next reads.
  const bool is_in_place = image.storage == output.storage;
  return image.dtype == DType::F32 && filter.shape.from(kY) == Dims{3, 3} && sliding.stride == ones &&
         sliding.dilation == ones && filter.shape[1] >= 16 && filter.shape[kChannel] >= 16 &&
         image.numel() > 0 && output.numel() > 0 && filter.numel() <= kMostTaps && !is_in_place;
}

int64_t winograd_cost(const Correlation& correlation, int side, const backend::MappedWinograd& device) {
  const auto& [name, sliding, image, filter, output] = correlation;
  const int64_t pieces = Pieces(correlation, side, device.piece_elements).count;
  const int64_t pairs = filter.shape.slice(0, kY).product();
  const int64_t layers = filter.shape[0] * (filter.shape[1] + filter.shape[kChannel]);
  const int64_t points = count_points(side) * output.shape[kBatch] * count_tiles(output, side).product();
  // Each point is written and read. A plain product would move the tensors themselves while it multiplied.
  const int64_t moved = 2 * points * layers + (1 + pieces) * count_points(side) * pairs + image.numel() +
                        filter.numel() + output.numel();
  return points * pairs + moved * device.element_cost + 3 * pieces * device.kernel_cost;
}

void correlate_by_winograd(Stream& stream, const Correlation& correlation, int side,
                           const std::optional<View>& bias) {
  const View taps = transform_filter(stream, correlation.filter, side);
  const Pieces pieces(correlation, side, stream.capabilities().mapped_winograd.piece_elements);
  const auto cut = [](View& view, int dim, int64_t first, int64_t most) {
    view = view.slice(dim, first, std::min(most, view.shape[dim] - first));
  };
  for (int64_t sample = 0; sample < correlation.output.shape[kBatch]; sample += pieces.samples) {
    for (int64_t row = 0; row < correlation.output.shape[kY]; row += pieces.rows) {
      Correlation piece = correlation;
      cut(piece.image, kBatch, sample, pieces.samples);
      cut(piece.output, kBatch, sample, pieces.samples);
      cut(piece.output, kY, row, pieces.rows);
      piece.sliding.padding[0] -= row;
      correlate_piece(stream, piece, side, taps, bias);
    }
  }
}

}  // namespace pumice::ops
