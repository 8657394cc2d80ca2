#pragma once

#include "cpu/kernels/convolution/convolution.h"
#include "cpu/kernels/convolution/padded_image.h"
#include "cpu/simd/winograd.h"

namespace pumice::cpu::convolution {

/// The squares that cover an output, numbered along rows through the whole batch.
struct Tiles {
  /// The most that are transformed together.
  static constexpr int64_t kLongestRow = 16;
  /// Channels and filters are transformed in blocks of this many.
  static constexpr int64_t kLayers = 64;

  Tiles(int tile_side, const graph::Port& output)
      : side(tile_side),
        points((side + 2) * (side + 2)),
        ys{0, output.axis_size(kY)},
        xs{0, output.axis_size(kX)},
        down(ceil_div(ys.end, side)),
        across(ceil_div(xs.end, side)),
        longest_row(even_length(across, kLongestRow)),
        all{0, output.axis_size(kPlane) * down * across},
        transforms(simd::winograd_transforms(tile_side)) {}

  /// A length for blocks of at most `most` tiles, which are whole rows if they can be.
  int64_t block_length(int64_t most) const { return even_length(all.end, most, std::min(across, most)); }

  /// Calls `visit(region, first, count)` for runs of tiles side by side. The region is of the output, and may
  /// hang over its edges. `first` counts from the start of `tiles`.
  void for_each_row(Range tiles, Range layers, const auto& visit) const {
    for (int64_t tile = tiles.begin, count = 0; tile < tiles.end; tile += count) {
      const auto [row, x] = std::div(tile, across);
      const auto [plane, y] = std::div(row, down);
      count = std::min({tiles.end - tile, across - x, longest_row});
      visit(Region{Range::only(plane), layers, {y * side, (y + 1) * side}, {x * side, (x + count) * side}},
            tile - tiles.begin, count);
    }
  }

  /// Of a row of squares that are `overlap` wider than tiles, with `pitch` layers side by side.
  Dims row_strides(int64_t overlap, int64_t pitch) const {
    return {0, 1, (longest_row * side + overlap) * pitch, pitch};
  }
  Dims usual_row(int64_t overlap, int64_t pitch) const {
    return {1, pitch, side + overlap, std::min(longest_row * side, xs.end)};
  }
  simd::Squares in_row(float* first, const Dims& strides) const {
    return {first, strides[kY], strides[kX], side * strides[kX]};
  }

  int64_t side;
  int64_t points;
  Range ys;
  Range xs;
  int64_t down;
  int64_t across;
  int64_t longest_row;
  Range all;
  simd::Transforms transforms;
};

/// A matrix for each of a tile's points.
struct Points {
  Points(const Tiles& tiles, int64_t rows, int64_t columns)
      // An odd number of cache lines apart, the matrices fall in different sets.
      : side(tiles.side + 2), pitch(round_up(columns, 16)), stride((rows * pitch) | 16) {}

  int64_t size() const { return side * side * stride; }
  simd::Squares from(float* first, int64_t row = 0) const {
    return {first + row * pitch, side * stride, stride, pitch};
  }

  int64_t side;
  int64_t pitch;
  int64_t stride;
};

/// Turns tiles of the image, or of the output's gradient, into points: a row for each tile.
class TileTransform {
 public:
  /// Of the image.
  TileTransform(const Tiles& tiles, const graph::Port& image, const graph::Windowing& windowing,
                Signature& signature)
      : TileTransform(tiles, image, 2, {windowing.first_inside[0], windowing.end_inside[0]},
                      {windowing.first_inside[1], windowing.end_inside[1]}, signature) {}
  TileTransform(const Tiles& tiles, const graph::Port& output, Signature& signature)
      : TileTransform(tiles, output, 0, tiles.ys, tiles.xs, signature) {}

  class Reader {
   public:
    Reader(const TileTransform& transform, const Launch& launch, Scratch& scratch)
        : self_(transform),
          image_(transform.image_,
                 (transform.tiles_.side + transform.overlap_) * transform.image_.strides()[kY], launch,
                 scratch) {}

    /// Takes up to a block of layers.
    void transform(Range tiles, Range layers, const Points& layout, float* points) {
      const simd::Transforms& transforms = self_.tiles_.transforms;
      self_.tiles_.for_each_row(tiles, layers, [&](const Region& region, int64_t first, int64_t count) {
        (self_.overlap_ > 0 ? transforms.pixels_to_points : transforms.outputs_to_points)(
            self_.tiles_.in_row(image_.get(widened(region)), self_.image_.strides()),
            layout.from(points, first), count, layers.size());
      });
    }
    void foresee(Range tiles, Range layers, simd::Fetcher& fetcher) {
      self_.tiles_.for_each_row(tiles, layers, [&](const Region& region, int64_t, int64_t) {
        image_.foresee(widened(region), fetcher);
      });
    }

   private:
    Region widened(Region region) const {
      region[kY].end += self_.overlap_;
      region[kX].end += self_.overlap_;
      return region;
    }

    const TileTransform& self_;
    PaddedImage::Reader image_;
  };

 private:
  TileTransform(const Tiles& tiles, const graph::Port& port, int64_t overlap, Range ys, Range xs,
                Signature& signature)
      : tiles_(tiles),
        overlap_(overlap),
        image_(port, ys, xs, tiles.row_strides(overlap, layer_pitch(port)),
               tiles.usual_row(overlap, layer_pitch(port)), signature) {}

  static int64_t layer_pitch(const graph::Port& port) {
    return std::min(round_up(port.axis_size(kChannel), 16), Tiles::kLayers);
  }

  Tiles tiles_;
  int64_t overlap_;
  PaddedImage image_;
};

/// A port of (plane, filter, channel, y, x), with its last three axes as one, so that they can run together.
inline graph::Port with_flat_taps(graph::Port filter) {
  const Dims& ranks = filter.axis_ranks;
  filter.axis_ranks = {ranks[0], ranks[1], ranks[2] + ranks[3] + ranks[4]};
  return filter;
}

}  // namespace pumice::cpu::convolution
