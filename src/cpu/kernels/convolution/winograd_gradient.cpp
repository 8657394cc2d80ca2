// The transpose of Winograd's method: at each point, the gradient is the sum over tiles of the image's point times
// the output's. A task sums a slice of the tiles for a block of channels and filters, and turns that into taps.

#include "cpu/kernels/convolution/winograd_tiles.h"
#include "cpu/simd/folds.h"
#include "cpu/simd/multiply.h"
#include "cpu/workers.h"

namespace pumice::cpu::convolution {
namespace {

constexpr int64_t kChannelsAtOnce = 16;

class WinogradGradientKernel final : public Kernel {
 public:
  WinogradGradientKernel(const Gradient& gradient, const Gradient::Ports& ports, Lowering to)
      : tiles_(gradient.winograd_tile, ports.output),
        filters_{0, ports.store.axis_size(1)},
        channels_{0, ports.store.axis_size(2)},
        width_(even_length(filters_.end, Tiles::kLayers, 16)),
        height_(even_length(channels_.end, Tiles::kLayers, 16)),
        run_(tiles_.block_length(tiles_.side == 2 ? 96 : 56)),
        slice_length_(choose_slice_length()),
        slices_(ceil_div(tiles_.all.end, slice_length_)),
        pixel_points_(tiles_, run_, height_),
        output_points_(tiles_, run_, width_),
        sum_points_(tiles_, height_, width_),
        image_(tiles_, ports.image, gradient, to.signature),
        output_(tiles_, ports.output, to.signature),
        store_(with_flat_taps(ports.store), {.given = {{DType::F32, {0, 1, width_}}}, .usual = {1, width_, 9 * kChannelsAtOnce}}, to.signature) {
    if (slices_ > 1) partials_ = to.signature.add_scratch(slices_ * blocks() * block_size() * 4);
    for (int64_t channel = 0; channel < height_; ++channel) channel_offsets_.push_back(channel);
    for (int64_t tile = 0; tile < run_; ++tile) tile_steps_.push_back(tile * pixel_points_.pitch);
  }

  void run(const Launch& launch) const override {
    const int64_t cycles = (tiles_.all.end + 8) * tiles_.points * channels_.end * filters_.end / 24;
    launch.workers.share(slices_ * blocks(), cycles, [&](Share& share) {
      Worker worker(*this, launch, share.scratch());
      while (const auto task = share.next()) worker.run(*task);
    });
    if (slices_ == 1) return;
    const simd::Folder sum = simd::folder(graph::Reducer::Sum, DType::F32, DType::F32);
    const int64_t pieces = height_ / kChannelsAtOnce;
    launch.workers.share(blocks() * pieces, slices_ * blocks() * block_size() / 4, [&](Share& share) {
      PortRunner store(store_, launch, share.scratch());
      while (const auto task = share.next()) {
        const Range channels = channels_of(*task / pieces).piece(*task % pieces, kChannelsAtOnce);
        float* const taps = launch.at<float>(partials_) + *task * 9 * kChannelsAtOnce * width_;
        for (int64_t slice = 1; slice < slices_; ++slice) sum.merge({taps}, {taps + slice * blocks() * block_size()}, 9 * channels.size() * width_, 1, 1);
        store({Range(), filters_of(*task / pieces), {9 * channels.begin, 9 * channels.end}}, taps);
      }
    });
  }

 private:
  int64_t filter_blocks() const { return ceil_div(filters_.end, width_); }
  int64_t blocks() const { return filter_blocks() * ceil_div(channels_.end, height_); }
  int64_t block_size() const { return 9 * height_ * width_; }
  Range filters_of(int64_t block) const { return filters_.piece(block % filter_blocks(), width_); }
  Range channels_of(int64_t block) const { return channels_.piece(block / filter_blocks(), height_); }

  int64_t choose_slice_length() const {
    const int64_t runs = ceil_div(tiles_.all.end, run_);
    return ceil_div(runs, std::max(blocks() >= 8 ? 1 : 16 / blocks(), ceil_div(runs, 256))) * run_;
  }

  class Worker {
   public:
    Worker(const WinogradGradientKernel& kernel, const Launch& launch, Scratch& scratch)
        : kernel_(kernel),
          image_(kernel.image_, launch, scratch),
          output_(kernel.output_, launch, scratch),
          store_(kernel.store_, launch, scratch),
          pixels_(scratch.take<float>(kernel.pixel_points_.size()).data()),
          outputs_(scratch.take<float>(kernel.output_points_.size()).data()),
          sums_(scratch.take<float>(kernel.sum_points_.size()).data()),
          taps_(kernel.slices_ > 1 ? launch.at<float>(kernel.partials_) : scratch.take<float>(9 * kChannelsAtOnce * kernel.width_).data()) {}

    void run(int64_t task) {
      const auto [slice, block] = std::div(task, kernel_.blocks());
      const Range filters = kernel_.filters_of(block);
      const Range channels = kernel_.channels_of(block);
      const Range own = kernel_.tiles_.all.piece(slice, kernel_.slice_length_);
      for (int64_t first = own.begin; first < own.end; first += kernel_.run_) {
        const Range tiles = own.from(first, kernel_.run_);
        if (const std::pair wanted(tiles, channels); std::exchange(transformed_, wanted) != wanted)
          image_.transform(tiles, channels, kernel_.pixel_points_, pixels_);
        output_.transform(tiles, filters, kernel_.output_points_, outputs_);
        fetcher_.clear();
        image_.foresee(own.from(tiles.end, kernel_.run_), channels, fetcher_);
        output_.foresee(own.from(tiles.end, kernel_.run_), filters, fetcher_);
        if (tiles.end == own.end && kernel_.slices_ == 1) store_.foresee({Range(), filters, {9 * channels.begin, 9 * channels.end}}, fetcher_);
        multiply(channels.size(), filters.size(), tiles.size(), first > own.begin);
      }

      const int64_t width = kernel_.width_;
      for (int64_t done = 0; done < channels.size(); done += kChannelsAtOnce) {
        const Range some = channels.from(channels.begin + done, kChannelsAtOnce);
        float* const taps = taps_ + (kernel_.slices_ > 1 ? task * kernel_.block_size() + 9 * done * width : 0);
        kernel_.tiles_.transforms.points_to_taps(kernel_.sum_points_.from(sums_, done), {taps, 3 * width, width, 9 * width}, some.size(), filters.size());
        if (kernel_.slices_ == 1) store_({Range(), filters, {9 * some.begin, 9 * some.end}}, taps);
      }
    }

   private:
    void multiply(int64_t channels, int64_t filters, int64_t tiles, bool accumulates) {
      for (int64_t point = 0; point < kernel_.tiles_.points; ++point) {
        const simd::Rows rows{pixels_ + point * kernel_.pixel_points_.stride, kernel_.channel_offsets_.data(), kernel_.tile_steps_.data()};
        const simd::Panels panels{outputs_ + point * kernel_.output_points_.stride, multiplier_.panel_width, kernel_.output_points_.pitch};
        multiplier_.multiply({rows, panels, sums_ + point * kernel_.sum_points_.stride, kernel_.sum_points_.pitch, channels, filters, tiles, accumulates}, fetcher_);
      }
    }

    const WinogradGradientKernel& kernel_;
    TileTransform::Reader image_;
    TileTransform::Reader output_;
    PortRunner store_;
    float* pixels_;
    float* outputs_;
    float* sums_;
    float* taps_;
    /// The tiles and channels that `pixels_` holds.
    std::pair<Range, Range> transformed_{{0, 0}, {0, 0}};
    simd::Multiplier multiplier_ = simd::multiplier(DType::F32);
    simd::Fetcher fetcher_;
  };

  Tiles tiles_;
  Range filters_;
  Range channels_;
  /// The filters and the channels of a block.
  int64_t width_;
  int64_t height_;
  /// The tiles that are summed in one chain.
  int64_t run_;
  int64_t slice_length_;
  int64_t slices_;
  Points pixel_points_;
  Points output_points_;
  Points sum_points_;
  TileTransform image_;
  TileTransform output_;
  PortCode store_;
  size_t partials_ = 0;
  std::vector<int64_t> channel_offsets_;
  std::vector<int64_t> tile_steps_;
};

}  // namespace

std::unique_ptr<Kernel> winograd(const Gradient& gradient, const Gradient::Ports& ports, Lowering to) {
  return std::make_unique<WinogradGradientKernel>(gradient, ports, to);
}

}  // namespace pumice::cpu::convolution
