// A task takes a block of tiles to points, multiplies them by a block of filters, and turns the sums into
// outputs, all within the second-level cache.

#include "cpu/kernels/convolution/winograd_tiles.h"
#include "cpu/packed_forms.h"
#include "cpu/simd/multiply.h"
#include "cpu/workers.h"

namespace pumice::cpu::convolution {
namespace {

/// Turns blocks of filters into points: a row for each channel, and a column for each filter.
class FilterTransform {
 public:
  FilterTransform(const Tiles& tiles, const graph::Port& port, Signature& signature)
      : filters{0, port.axis_size(1)},
        channels{0, port.axis_size(2)},
        width(even_length(filters.end, Tiles::kLayers, 16)),
        depth(even_length(channels.end, tiles.side == 2 ? 128 : 64)),
        points(tiles, depth, width),
        transform_(tiles.transforms.taps_to_points),
        is_reversed_(port.accesses.front().view.strides.back() < 0),
        code_(with_flat_taps(forwards(port)),
              {.yields = {{DType::F32, {0, 1, width}}}, .usual = {1, width, 9 * kChannelsAtOnce}}, signature),
        layout_(layout_of(port.accesses.front(), port.axis_ranks, {tiles.side})) {
    signature.weights = code_.tracks.front().number;
  }

  int64_t filter_blocks() const { return ceil_div(filters.end, width); }
  int64_t channel_blocks() const { return ceil_div(channels.end, depth); }
  int64_t all_bytes() const { return filter_blocks() * channel_blocks() * points.size() * 4; }

  /// The points of every block in turn, if they are kept from one launch to the next.
  const float* find_kept(const Launch& launch) const {
    if (launch.packed_forms == nullptr) return nullptr;
    const auto pack = [&](std::byte* all) { transform_all(launch, reinterpret_cast<float*>(all)); };
    const int64_t address = launch.addresses[code_.tracks.front().number];
    return reinterpret_cast<const float*>(launch.packed_forms->find(layout_, address, all_bytes(), pack));
  }

  void transform_all(const Launch& launch, float* all) const {
    launch.workers.share(filter_blocks() * channel_blocks(), all_bytes() / 16, [&](Share& share) {
      Reader reader(*this, launch, share.scratch());
      while (const auto block = share.next()) reader.transform(*block, all + *block * points.size());
    });
  }

  class Reader {
   public:
    Reader(const FilterTransform& transform, const Launch& launch, Scratch& scratch)
        : self_(transform),
          runner_(transform.code_, launch, scratch),
          taps_(scratch.take<float>(9 * kChannelsAtOnce * transform.width)) {
      std::ranges::fill(taps_, 0);
    }

    /// Blocks are numbered through the channels first.
    void transform(int64_t block, float* out) {
      const auto [filters, channels] = self_.extent_of(block);
      const int64_t step = self_.is_reversed_ ? -self_.width : self_.width;
      const simd::Squares taps{&taps_[self_.is_reversed_ ? 8 * self_.width : 0], 3 * step, step,
                               9 * self_.width};
      for (int64_t first = channels.begin; first < channels.end; first += kChannelsAtOnce) {
        const Range some = channels.from(first, kChannelsAtOnce);
        runner_({Range(), filters, {9 * some.begin, 9 * some.end}}, taps_.data());
        self_.transform_(taps, self_.points.from(out, first - channels.begin), some.size(), filters.size());
      }
    }
    void foresee(int64_t block, simd::Fetcher& fetcher) {
      const auto [filters, channels] = self_.extent_of(block);
      runner_.foresee({Range(), filters, {9 * channels.begin, 9 * channels.end}}, fetcher);
    }

   private:
    const FilterTransform& self_;
    PortRunner runner_;
    std::span<float> taps_;
  };

  Range filters;
  Range channels;
  /// Of a block.
  int64_t width;
  int64_t depth;
  Points points;

 private:
  static constexpr int64_t kChannelsAtOnce = 16;

  std::pair<Range, Range> extent_of(int64_t block) const {
    return {filters.piece(block / channel_blocks(), width), channels.piece(block % channel_blocks(), depth)};
  }
  /// An input's gradient runs through the taps backwards. Read in their own order, they lie side by side.
  graph::Port forwards(graph::Port port) const {
    graph::View& view = port.accesses.front().view;
    if (is_reversed_) view = view.flip(view.rank() - 1).flip(view.rank() - 2);
    return port;
  }

  simd::Transform transform_;
  bool is_reversed_;
  PortCode code_;
  Digest layout_;
};

class WinogradKernel final : public Kernel {
 public:
  WinogradKernel(const Convolution& convolution, const Convolution::Ports& ports, Lowering to)
      : tiles_(convolution.winograd_tile, ports.store),
        image_(tiles_, ports.image, convolution, to.signature),
        filter_(tiles_, ports.filter, to.signature),
        block_length_(choose_block_length(to.processor)),
        pixel_points_(tiles_, block_length_, filter_.channels.end),
        sum_points_(tiles_, block_length_, filter_.width),
        output_strides_(tiles_.row_strides(0, filter_.width)),
        store_(ports.store,
               {.given = {{DType::F32, output_strides_}}, .usual = tiles_.usual_row(0, filter_.width)},
               to.signature) {
    // For few tiles it is cheaper to transform the filters again, in the cache, than to fetch their points.
    if (tiles_.all.end > 32) shared_filters_ = to.signature.add_scratch(filter_.all_bytes());
    for (int64_t tile = 0; tile < block_length_; ++tile) tile_offsets_.push_back(tile * pixel_points_.pitch);
    for (int64_t channel = 0; channel < filter_.depth; ++channel) channel_steps_.push_back(channel);
  }

  void run(const Launch& launch) const override {
    const float* filters = shared_filters_ ? filter_.find_kept(launch) : nullptr;
    if (filters == nullptr && shared_filters_) {
      filter_.transform_all(launch, launch.at<float>(*shared_filters_));
      filters = launch.at<float>(*shared_filters_);
    }
    const int64_t cycles = tiles_.all.end * tiles_.points * filter_.channels.end * filter_.filters.end / 24;
    launch.workers.share(tile_blocks() * filter_.filter_blocks(), cycles, [&](Share& share) {
      Worker worker(*this, filters, launch, share.scratch());
      while (const auto task = share.next())
        worker.run(*task / filter_.filter_blocks(), *task % filter_.filter_blocks());
    });
  }

 private:
  int64_t tile_blocks() const { return ceil_div(tiles_.all.end, block_length_); }

  int64_t choose_block_length(const Processor& processor) const {
    const int64_t tile_bytes = tiles_.points * (filter_.channels.end + filter_.width) * 4;
    const int64_t fitting = std::clamp<int64_t>(processor.cache_bytes / 2 / tile_bytes, 18, 64);
    const int64_t to_share = ceil_div(4 * processor.threads, filter_.filter_blocks());
    if (tiles_.all.end <= 32) return tiles_.all.end;
    return tiles_.block_length(std::min(fitting, std::max<int64_t>(ceil_div(tiles_.all.end, to_share), 24)));
  }

  class Worker {
   public:
    Worker(const WinogradKernel& kernel, const float* filters, const Launch& launch, Scratch& scratch)
        : kernel_(kernel),
          filter_(kernel.filter_),
          all_filters_(filters),
          image_(kernel.image_, launch, scratch),
          filter_reader_(kernel.filter_, launch, scratch),
          store_(kernel.store_, launch, scratch),
          pixels_(scratch.take<float>(kernel.pixel_points_.size()).data()),
          own_filters_(scratch.take<float>(filters != nullptr ? 0 : filter_.points.size()).data()),
          sums_(scratch.take<float>(kernel.sum_points_.size()).data()),
          outputs_(scratch.take<float>(kernel.tiles_.side * kernel.output_strides_[kY]).data()) {}

    void run(int64_t tile_block, int64_t filter_block) {
      const Tiles& tiling = kernel_.tiles_;
      const Range tiles = tiling.all.piece(tile_block, kernel_.block_length_);
      const Range filters = filter_.filters.piece(filter_block, filter_.width);
      if (std::exchange(transformed_, tiles) != tiles) {
        for (int64_t first = 0; first < filter_.channels.end; first += Tiles::kLayers)
          image_.transform(tiles, filter_.channels.from(first, Tiles::kLayers), kernel_.pixel_points_,
                           pixels_ + first);
      }
      const auto on_output = [&](Region region) {
        region[kY] = tiling.ys.from(region[kY].begin, tiling.side);
        region[kX] = tiling.xs.from(region[kX].begin, region[kX].size());
        return region;
      };
      fetcher_.clear();
      if (filters.end == filter_.filters.end)
        image_.foresee(tiling.all.from(tiles.end, kernel_.block_length_), filter_.channels, fetcher_);
      tiling.for_each_row(tiles, filters, [&](const Region& region, int64_t, int64_t) {
        store_.foresee(on_output(region), fetcher_);
      });

      for (int64_t channel_block = 0; channel_block < filter_.channel_blocks(); ++channel_block)
        multiply(tiles.size(), filters.size(), filter_block * filter_.channel_blocks() + channel_block);

      tiling.for_each_row(tiles, filters, [&](const Region& region, int64_t first, int64_t count) {
        tiling.transforms.points_to_outputs(kernel_.sum_points_.from(sums_, first),
                                            tiling.in_row(outputs_, kernel_.output_strides_), count,
                                            filters.size());
        store_(on_output(region), outputs_);
      });
    }

   private:
    void multiply(int64_t tiles, int64_t filters, int64_t block) {
      const Points& points = filter_.points;
      const Range channels = filter_.channels.piece(block % filter_.channel_blocks(), filter_.depth);
      const float* const weights =
          all_filters_ != nullptr ? all_filters_ + block * points.size() : own_filters_;
      if (all_filters_ == nullptr && std::exchange(own_block_, block) != block) {
        filter_reader_.transform(block, own_filters_);
        filter_reader_.foresee(block + 1, fetcher_);
      }
      const bool is_far = all_filters_ != nullptr && filter_.filter_blocks() * filter_.channel_blocks() > 1;
      const int64_t calls_left =
          (filter_.channel_blocks() - block % filter_.channel_blocks()) * kernel_.tiles_.points;
      const int64_t lines = fetcher_.lines();
      const int64_t calls = all_filters_ != nullptr ? calls_left : kernel_.tiles_.points;
      for (int64_t point = 0; point < kernel_.tiles_.points; ++point) {
        fetcher_.defer(lines * (calls - point - 1) / calls);
        const float* const matrix = weights + point * points.stride;
        if (is_far) fetcher_.add(reinterpret_cast<intptr_t>(matrix) + 8 * points.stride, 4 * points.stride);
        const simd::Rows rows{pixels_ + point * kernel_.pixel_points_.stride + channels.begin,
                              kernel_.tile_offsets_.data(), kernel_.channel_steps_.data()};
        multiplier_.multiply({rows,
                              {matrix, multiplier_.panel_width, points.pitch},
                              sums_ + point * kernel_.sum_points_.stride,
                              kernel_.sum_points_.pitch,
                              tiles,
                              filters,
                              channels.size(),
                              channels.begin > 0},
                             fetcher_);
      }
    }

    const WinogradKernel& kernel_;
    const FilterTransform& filter_;
    const float* all_filters_;
    TileTransform::Reader image_;
    FilterTransform::Reader filter_reader_;
    PortRunner store_;
    float* pixels_;
    float* own_filters_;
    float* sums_;
    float* outputs_;
    /// What `pixels_` and `own_filters_` hold.
    Range transformed_{0, 0};
    int64_t own_block_ = -1;
    simd::Multiplier multiplier_ = simd::multiplier(DType::F32);
    simd::Fetcher fetcher_;
  };

  Tiles tiles_;
  TileTransform image_;
  FilterTransform filter_;
  int64_t block_length_;
  Points pixel_points_;
  Points sum_points_;
  Dims output_strides_;
  PortCode store_;
  std::optional<size_t> shared_filters_;
  std::vector<int64_t> tile_offsets_;
  std::vector<int64_t> channel_steps_;
};

}  // namespace

std::unique_ptr<Kernel> winograd(const Convolution& convolution, const Convolution::Ports& ports,
                                 Lowering to) {
  return std::make_unique<WinogradKernel>(convolution, ports, to);
}

}  // namespace pumice::cpu::convolution
