// A padded block of the image is one long line, in which each tap is a fixed distance from its window's
// start. So the microkernel reads it where it lies, and the sums for windows that wrap around a row's end are
// ignored.

#include "cpu/kernels/convolution/convolution.h"
#include "cpu/kernels/convolution/padded_image.h"
#include "cpu/kernels/product/blocking.h"
#include "cpu/workers.h"

namespace pumice::cpu::convolution {
namespace {

class AlongRowsKernel final : public Kernel {
 public:
  AlongRowsKernel(const Convolution& convolution, const Convolution::Ports& ports, Lowering to)
      : windowing_(convolution),
        filter_shape_{ports.filter.axis_size(1), ports.filter.axis_size(2), ports.filter.axis_size(3),
                      ports.filter.axis_size(4)},
        planes_(ports.store.axis_size(kPlane)),
        is_grouped_(ports.image.shape[1] > 1),
        ys_{0, ports.store.axis_size(kY)},
        xs_{0, ports.store.axis_size(kX)},
        block_width_(even_length(xs_.end, ys_.end > 1 ? 512 : 4096)),
        pitch_(covered(convolution, 1, {0, block_width_}, filter_shape_[3]).size()),
        block_height_(
            even_length(ys_.end, std::clamp<int64_t>(65536 / filter_shape_[1], 512, 2048) / pitch_)),
        layer_(round_up(covered(convolution, 0, {0, block_height_}, filter_shape_[2]).size() * pitch_, 16) |
               16),
        sums_pitch_(round_up(block_height_ * pitch_, 16) | 16),
        image_(ports.image, convolution, {0, layer_, pitch_, 1}, {1, filter_shape_[1], block_height_, pitch_},
               to.signature),
        filter_(ports.filter,
                {.yields = {{DType::F32, Dims{0} + contiguous_strides(filter_shape_)}},
                 .usual = Dims{1} + filter_shape_},
                to.signature),
        store_(ports.store,
               {.given = {{DType::F32, {0, sums_pitch_, pitch_, 1}}},
                .usual = {1, filter_shape_[0], block_height_, block_width_}},
               to.signature) {
    const auto [filters, channels, height, width] =
        std::array{filter_shape_[0], filter_shape_[1], filter_shape_[2], filter_shape_[3]};
    for (int64_t tap = 0; tap < channels * height * width; ++tap) {
      taps_.push_back(tap);
      pixels_.push_back(tap / (height * width) * layer_ +
                        tap / width % height * convolution.dilation[0] * pitch_ +
                        tap % width * convolution.dilation[1]);
    }
    for (int64_t filter = 0; filter < filters; ++filter) filter_starts_.push_back(filter * std::ssize(taps_));
  }

  void run(const Launch& launch) const override {
    const int64_t tasks = planes_ * ceil_div(ys_.end, block_height_) * ceil_div(xs_.end, block_width_);
    const int64_t positions = planes_ * ys_.end * xs_.end;
    const int64_t cycles =
        positions * filter_shape_.product() / 16 + store_.cycles(positions * filter_shape_[0]);
    const simd::Multiplier multiplier = simd::multiplier(DType::F32);
    launch.workers.share(tasks, cycles, [&](Share& share) {
      Scratch& scratch = share.scratch();
      PaddedImage::Reader image(image_, filter_shape_[1] * layer_ + 16, launch, scratch);
      PortRunner filter(filter_, launch, scratch);
      PortRunner store(store_, launch, scratch);
      float* const weights = scratch.take<float>(filter_shape_.product()).data();
      float* const sums = scratch.take<float>(filter_shape_[0] * sums_pitch_).data();
      simd::Fetcher fetcher;
      std::optional<Range> weights_plane;
      while (const auto task = share.next()) {
        const Region out = outputs(*task);
        if (const Range plane = is_grouped_ ? out[kPlane] : Range();
            std::exchange(weights_plane, plane) != plane)
          filter({plane,
                  {0, filter_shape_[0]},
                  {0, filter_shape_[1]},
                  {0, filter_shape_[2]},
                  {0, filter_shape_[3]}},
                 weights);
        const float* const line = image.get(pixels_under(out));
        fetcher.clear();
        if (*task + 1 < tasks) image.foresee(pixels_under(outputs(*task + 1)), fetcher);
        store.foresee(out, fetcher);
        for (int64_t k = 0; k < std::ssize(taps_); k += kLongestRun) {
          multiplier.multiply({{weights, filter_starts_.data(), &taps_[k]},
                               {line, multiplier.panel_width, 0, &pixels_[k]},
                               sums,
                               sums_pitch_,
                               filter_shape_[0],
                               (out[kY].size() - 1) * pitch_ + out[kX].size(),
                               std::min(kLongestRun, std::ssize(taps_) - k),
                               k > 0},
                              fetcher);
        }
        store(out, sums);
      }
    });
  }

 private:
  Region outputs(int64_t task) const {
    const int64_t across = ceil_div(xs_.end, block_width_);
    const int64_t down = ceil_div(ys_.end, block_height_);
    return {Range::only(task / across / down),
            {0, filter_shape_[0]},
            ys_.piece(task / across % down, block_height_),
            xs_.piece(task % across, block_width_)};
  }
  Region pixels_under(const Region& out) const {
    return {out[kPlane],
            {0, filter_shape_[1]},
            covered(windowing_, 0, out[kY], filter_shape_[2]),
            covered(windowing_, 1, out[kX], filter_shape_[3])};
  }

  graph::Windowing windowing_;
  /// (filter, channel, y, x)
  Dims filter_shape_;
  int64_t planes_;
  bool is_grouped_;
  Range ys_;
  Range xs_;
  int64_t block_width_;
  /// From one row of a block to the next, from one channel to the next, and from one filter's sums to the
  /// next.
  int64_t pitch_;
  int64_t block_height_;
  int64_t layer_;
  int64_t sums_pitch_;
  PaddedImage image_;
  PortCode filter_;
  PortCode store_;
  /// Where each tap is in a filter, and in a window.
  std::vector<int64_t> taps_;
  std::vector<int64_t> pixels_;
  std::vector<int64_t> filter_starts_;
};

}  // namespace

std::unique_ptr<Kernel> along_rows(const Convolution& convolution, const Convolution::Ports& ports,
                                   Lowering to) {
  return std::make_unique<AlongRowsKernel>(convolution, ports, to);
}

}  // namespace pumice::cpu::convolution
