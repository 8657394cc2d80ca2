// The transpose of Winograd's method: at each point, the gradient is the sum over tiles of the image's point
// times the output's. A task sums a slice of the tiles for a block of channels and filters, and turns that
// into taps.

#include "cpu/kernels/convolution/winograd_tiles.h"
#include "cpu/simd/folds.h"
#include "cpu/simd/multiply.h"
#include "cpu/workers.h"

namespace pumice::cpu::convolution {
namespace {

constexpr int64_t kRowsAtOnce = 16;

/// The rows of its sums are channels and the columns filters, or the other way round if channels lie side by
/// side in the result.
class WinogradGradientKernel final : public Kernel {
 public:
  WinogradGradientKernel(const Gradient& gradient, const Gradient::Ports& ports, Lowering to)
      : tiles_(gradient.winograd_tile, ports.output),
        rows_are_filters_(has_channels_last(ports.store)),
        rows_{0, ports.store.axis_size(rows_are_filters_ ? 1 : 2)},
        columns_{0, ports.store.axis_size(rows_are_filters_ ? 2 : 1)},
        height_(even_length(rows_.end, Tiles::kLayers, 16)),
        width_(even_length(columns_.end, Tiles::kLayers, 16)),
        run_(tiles_.block_length(tiles_.side == 2 ? 96 : 56)),
        slice_length_(choose_slice_length()),
        slices_(ceil_div(tiles_.all.end, slice_length_)),
        row_points_(tiles_, run_, height_),
        column_points_(tiles_, run_, width_),
        sum_points_(tiles_, height_, width_),
        image_(tiles_, ports.image, gradient, to.signature),
        output_(tiles_, ports.output, to.signature),
        store_(rows_are_filters_ ? PortCode(ports.store,
                                            {.given = {{DType::F32, {0, 9 * width_, 1, 3 * width_, width_}}},
                                             .usual = {1, kRowsAtOnce, width_, 3, 3}},
                                            to.signature)
                                 : PortCode(with_flat_taps(ports.store),
                                            {.given = {{DType::F32, {0, 1, width_}}},
                                             .usual = {1, width_, 9 * kRowsAtOnce}},
                                            to.signature)) {
    if (slices_ > 1) partials_ = to.signature.add_scratch(slices_ * blocks() * block_size() * 4);
    for (int64_t row = 0; row < height_; ++row) row_offsets_.push_back(row);
    for (int64_t tile = 0; tile < run_; ++tile) tile_steps_.push_back(tile * row_points_.pitch);
  }

  void run(const Launch& launch) const override {
    const int64_t cycles = (tiles_.all.end + 8) * tiles_.points * rows_.end * columns_.end / 24;
    launch.workers.share(slices_ * blocks(), cycles, [&](Share& share) {
      Worker worker(*this, launch, share.scratch());
      while (const auto task = share.next()) worker.run(*task);
    });
    if (slices_ == 1) return;
    const simd::Folder sum = simd::folder(graph::Reducer::Sum, DType::F32, DType::F32);
    const int64_t pieces = height_ / kRowsAtOnce;
    launch.workers.share(blocks() * pieces, slices_ * blocks() * block_size() / 4, [&](Share& share) {
      PortRunner store(store_, launch, share.scratch());
      while (const auto task = share.next()) {
        const Range rows = rows_of(*task / pieces).piece(*task % pieces, kRowsAtOnce);
        float* const taps = launch.at<float>(partials_) + *task * 9 * kRowsAtOnce * width_;
        for (int64_t slice = 1; slice < slices_; ++slice)
          sum.merge({taps}, {taps + slice * blocks() * block_size()}, 9 * rows.size() * width_, 1, 1);
        store(region_of(rows, columns_of(*task / pieces)), taps);
      }
    });
  }

 private:
  static bool has_channels_last(const graph::Port& store) {
    const auto written = std::ranges::find_if(store.accesses, &graph::Access::writes);
    return written != store.accesses.end() && written->view.memory_order().back() == store.first_dim(3) - 1;
  }

  int64_t column_blocks() const { return ceil_div(columns_.end, width_); }
  int64_t blocks() const { return column_blocks() * ceil_div(rows_.end, height_); }
  int64_t block_size() const { return 9 * height_ * width_; }
  Range rows_of(int64_t block) const { return rows_.piece(block / column_blocks(), height_); }
  Range columns_of(int64_t block) const { return columns_.piece(block % column_blocks(), width_); }
  Region region_of(Range rows, Range columns) const {
    if (rows_are_filters_) return {Range(), rows, columns, {0, 3}, {0, 3}};
    return {Range(), columns, {9 * rows.begin, 9 * rows.end}};
  }

  int64_t choose_slice_length() const {
    const int64_t runs = ceil_div(tiles_.all.end, run_);
    return ceil_div(runs, std::max(blocks() >= 8 ? 1 : 16 / blocks(), ceil_div(runs, 256))) * run_;
  }

  class Worker {
   public:
    Worker(const WinogradGradientKernel& kernel, const Launch& launch, Scratch& scratch)
        : kernel_(kernel),
          row_reader_(kernel.rows_are_filters_ ? kernel.output_ : kernel.image_, launch, scratch),
          column_reader_(kernel.rows_are_filters_ ? kernel.image_ : kernel.output_, launch, scratch),
          store_(kernel.store_, launch, scratch),
          rows_(scratch.take<float>(kernel.row_points_.size()).data()),
          columns_(scratch.take<float>(kernel.column_points_.size()).data()),
          sums_(scratch.take<float>(kernel.sum_points_.size()).data()),
          taps_(kernel.slices_ > 1 ? launch.at<float>(kernel.partials_)
                                   : scratch.take<float>(9 * kRowsAtOnce * kernel.width_).data()) {}

    void run(int64_t task) {
      const auto [slice, block] = std::div(task, kernel_.blocks());
      const Range rows = kernel_.rows_of(block);
      const Range columns = kernel_.columns_of(block);
      const Range own = kernel_.tiles_.all.piece(slice, kernel_.slice_length_);
      for (int64_t first = own.begin; first < own.end; first += kernel_.run_) {
        const Range tiles = own.from(first, kernel_.run_);
        if (const std::pair wanted(tiles, rows); std::exchange(transformed_, wanted) != wanted)
          row_reader_.transform(tiles, rows, kernel_.row_points_, rows_);
        column_reader_.transform(tiles, columns, kernel_.column_points_, columns_);
        fetcher_.clear();
        row_reader_.foresee(own.from(tiles.end, kernel_.run_), rows, fetcher_);
        column_reader_.foresee(own.from(tiles.end, kernel_.run_), columns, fetcher_);
        if (tiles.end == own.end && kernel_.slices_ == 1)
          store_.foresee(kernel_.region_of(rows, columns), fetcher_);
        multiply(rows.size(), columns.size(), tiles.size(), first > own.begin);
      }

      const int64_t width = kernel_.width_;
      for (int64_t done = 0; done < rows.size(); done += kRowsAtOnce) {
        const Range some = rows.from(rows.begin + done, kRowsAtOnce);
        float* const taps =
            taps_ + (kernel_.slices_ > 1 ? task * kernel_.block_size() + 9 * done * width : 0);
        kernel_.tiles_.transforms.points_to_taps(kernel_.sum_points_.from(sums_, done),
                                                 {taps, 3 * width, width, 9 * width}, some.size(),
                                                 columns.size());
        if (kernel_.slices_ == 1) store_(kernel_.region_of(some, columns), taps);
      }
    }

   private:
    void multiply(int64_t rows, int64_t columns, int64_t tiles, bool accumulates) {
      const int64_t lines = fetcher_.lines();
      for (int64_t point = 0; point < kernel_.tiles_.points; ++point) {
        fetcher_.defer(lines - lines * (point + 1) / kernel_.tiles_.points);
        const simd::Rows a{rows_ + point * kernel_.row_points_.stride, kernel_.row_offsets_.data(),
                           kernel_.tile_steps_.data()};
        const simd::Panels b{columns_ + point * kernel_.column_points_.stride, multiplier_.panel_width,
                             kernel_.column_points_.pitch};
        multiplier_.multiply({a, b, sums_ + point * kernel_.sum_points_.stride, kernel_.sum_points_.pitch,
                              rows, columns, tiles, accumulates},
                             fetcher_);
      }
    }

    const WinogradGradientKernel& kernel_;
    TileTransform::Reader row_reader_;
    TileTransform::Reader column_reader_;
    PortRunner store_;
    float* rows_;
    float* columns_;
    float* sums_;
    float* taps_;
    /// The tiles and rows that `rows_` holds.
    std::pair<Range, Range> transformed_{{0, 0}, {0, 0}};
    simd::Multiplier multiplier_ = simd::multiplier(DType::F32);
    simd::Fetcher fetcher_;
  };

  Tiles tiles_;
  bool rows_are_filters_;
  Range rows_;
  Range columns_;
  /// Of a block.
  int64_t height_;
  int64_t width_;
  /// The tiles that are summed in one chain.
  int64_t run_;
  int64_t slice_length_;
  int64_t slices_;
  Points row_points_;
  Points column_points_;
  Points sum_points_;
  TileTransform image_;
  TileTransform output_;
  PortCode store_;
  size_t partials_ = 0;
  std::vector<int64_t> row_offsets_;
  std::vector<int64_t> tile_steps_;
};

}  // namespace

std::unique_ptr<Kernel> winograd(const Gradient& gradient, const Gradient::Ports& ports, Lowering to) {
  return std::make_unique<WinogradGradientKernel>(gradient, ports, to);
}

}  // namespace pumice::cpu::convolution
