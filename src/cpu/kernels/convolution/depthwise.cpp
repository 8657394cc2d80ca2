// Blocks of the image and of the output are held with their planes side by side, whatever the tensors'
// layouts.

#include "cpu/simd/depthwise.h"

#include "cpu/kernels/convolution/convolution.h"
#include "cpu/kernels/convolution/padded_image.h"
#include "cpu/simd/folds.h"
#include "cpu/workers.h"

namespace pumice::cpu::convolution {
namespace {

/// How both passes divide the work. None of it depends on the processor.
class Blocks {
 public:
  /// `filter_shape` is (filter, y, x).
  Blocks(const graph::Windowing& windowing, const graph::Port& output, int64_t plane_count,
         const Dims& filter_shape)
      : planes{0, plane_count},
        filters(filter_shape[0]),
        windowing_(windowing),
        filter_shape_(filter_shape),
        ys_{0, output.axis_size(kY)},
        xs_{0, output.axis_size(kX)} {
    constexpr int64_t kMostPixels = 24 << 10;
    pitch = even_length(planes.end, ys_.end * xs_.end > 256 ? 64 : 128, 16);
    width = even_length(xs_.end, std::max(ys_.end > 1 ? 64 / windowing.stride[1] : 128, 1));
    const int64_t row = covered(windowing, 1, {0, width}, filter_shape[2]).size() * pitch;
    height = even_length(ys_.end, std::max<int64_t>(kMostPixels / row, 8) / windowing.stride[0]);
    pixel_strides = {1, 0, row, pitch};
    pixel_count = covered(windowing, 0, {0, height}, filter_shape[1]).size() * row;
    output_strides = {1, height * width * pitch, width * pitch, pitch};
    for (int64_t y = 0; y < filter_shape[1]; ++y) {
      for (int64_t x = 0; x < filter_shape[2]; ++x)
        taps.push_back(y * windowing.dilation[0] * row + x * windowing.dilation[1] * pitch);
    }
  }

  int64_t plane_blocks() const { return ceil_div(planes.end, pitch); }
  int64_t patches() const { return ceil_div(ys_.end, height) * ceil_div(xs_.end, width); }
  int64_t output_count() const { return filters * output_strides[kChannel]; }
  int64_t weight_count() const { return filters * std::ssize(taps) * pitch; }
  int64_t cycles() const { return planes.end * ys_.end * xs_.end * filters * (8 + std::ssize(taps)) / 16; }

  Region outputs(Range some_planes, int64_t patch) const {
    const int64_t across = ceil_div(xs_.end, width);
    return {some_planes, {0, filters}, ys_.piece(patch / across, height), xs_.piece(patch % across, width)};
  }
  Region pixels_under(const Region& out) const {
    return {out[kPlane],
            {},
            covered(windowing_, 0, out[kY], filter_shape_[1]),
            covered(windowing_, 1, out[kX], filter_shape_[2])};
  }
  Region weights(Range some_planes) const {
    return {some_planes, {0, filters}, {}, {0, filter_shape_[1]}, {0, filter_shape_[2]}};
  }

  Dims usual_pixels() const { return {pitch, 1, pixel_count / pixel_strides[kY], pixel_strides[kY] / pitch}; }
  Dims usual_outputs() const { return {pitch, filters, height, width}; }
  Dims usual_weights() const { return {pitch, filters, 1, filter_shape_[1], filter_shape_[2]}; }
  Exchange weight_exchange() const {
    return {DType::F32, {1, std::ssize(taps) * pitch, 0, filter_shape_[2] * pitch, pitch}};
  }

  void for_each_line(const Region& out, float* pixels, float* all_weights, float* all_outputs,
                     void (*work)(const simd::PlaneLine&)) const {
    for (int64_t filter = 0; filter < filters; ++filter) {
      for (int64_t y = 0; y < out[kY].size(); ++y) {
        work({pixels + y * windowing_.stride[0] * pixel_strides[kY], taps, windowing_.stride[1] * pitch,
              all_weights + filter * std::ssize(taps) * pitch,
              all_outputs + filter * output_strides[kChannel] + y * output_strides[kY], out[kX].size(),
              out[kPlane].size(), pitch});
      }
    }
  }

  Range planes;
  int64_t filters;
  /// The planes, rows and columns of a block of the output.
  int64_t pitch;
  int64_t height;
  int64_t width;
  Dims pixel_strides;
  int64_t pixel_count;
  Dims output_strides;
  std::vector<int64_t> taps;

 private:
  graph::Windowing windowing_;
  Dims filter_shape_;
  Range ys_;
  Range xs_;
};

Dims filter_shape_of(const graph::Port& filter) {
  return {filter.axis_size(1), filter.axis_size(3), filter.axis_size(4)};
}

class ForwardKernel final : public Kernel {
 public:
  ForwardKernel(const Convolution& convolution, const Convolution::Ports& ports, Lowering to)
      : blocks_(convolution, ports.store, ports.store.axis_size(kPlane), filter_shape_of(ports.filter)),
        image_(ports.image, convolution, blocks_.pixel_strides, blocks_.usual_pixels(), to.signature),
        filter_(ports.filter, {.yields = {blocks_.weight_exchange()}, .usual = blocks_.usual_weights()},
                to.signature),
        store_(ports.store,
               {.given = {{DType::F32, blocks_.output_strides}}, .usual = blocks_.usual_outputs()},
               to.signature) {}

  void run(const Launch& launch) const override {
    launch.workers.share(blocks_.plane_blocks() * blocks_.patches(), blocks_.cycles(), [&](Share& share) {
      PaddedImage::Reader image(image_, blocks_.pixel_count, launch, share.scratch());
      PortRunner filter(filter_, launch, share.scratch());
      PortRunner store(store_, launch, share.scratch());
      const std::span weights = share.scratch().take<float>(blocks_.weight_count());
      const std::span outputs = share.scratch().take<float>(blocks_.output_count());
      std::ranges::fill(weights, 0);
      Range loaded{0, 0};
      while (const auto task = share.next()) {
        const Range planes = blocks_.planes.piece(*task / blocks_.patches(), blocks_.pitch);
        const Region out = blocks_.outputs(planes, *task % blocks_.patches());
        if (std::exchange(loaded, planes) != planes) filter(blocks_.weights(planes), weights.data());
        blocks_.for_each_line(out, image.get(blocks_.pixels_under(out)), weights.data(), outputs.data(),
                              simd::filter_planes);
        store(out, outputs.data());
      }
    });
  }

 private:
  Blocks blocks_;
  PaddedImage image_;
  PortCode filter_;
  PortCode store_;
};

/// Each task sums a slice of the batch's patches for a block of groups, and the slices are then added in
/// order.
class GradientKernel final : public Kernel {
 public:
  GradientKernel(const Gradient& gradient, const Gradient::Ports& ports, Lowering to)
      : blocks_(gradient, ports.output, ports.store.axis_size(0), filter_shape_of(ports.store)),
        patches_{0, ports.output.axis_size(kPlane) / blocks_.planes.end * blocks_.patches()},
        slice_length_(std::clamp<int64_t>(patches_.end * blocks_.plane_blocks() / 32, 1, 256)),
        slices_(ceil_div(patches_.end, slice_length_)),
        image_(ports.image, gradient, blocks_.pixel_strides, blocks_.usual_pixels(), to.signature),
        output_(ports.output,
                {.yields = {{DType::F32, blocks_.output_strides}}, .usual = blocks_.usual_outputs()},
                to.signature),
        store_(ports.store, {.given = {blocks_.weight_exchange()}, .usual = blocks_.usual_weights()},
               to.signature),
        partials_(to.signature.add_scratch(slices_ * blocks_.plane_blocks() * blocks_.weight_count() * 4)) {}

  void run(const Launch& launch) const override {
    const auto partial = [&](int64_t block, int64_t slice) {
      return launch.at<float>(partials_) + (slice * blocks_.plane_blocks() + block) * blocks_.weight_count();
    };
    launch.workers.share(slices_ * blocks_.plane_blocks(),
                         blocks_.cycles() * patches_.end / blocks_.patches(), [&](Share& share) {
                           PaddedImage::Reader image(image_, blocks_.pixel_count, launch, share.scratch());
                           PortRunner output(output_, launch, share.scratch());
                           const std::span outputs = share.scratch().take<float>(blocks_.output_count());
                           std::ranges::fill(outputs, 0);
                           while (const auto task = share.next()) {
                             const auto [slice, block] = std::div(*task, blocks_.plane_blocks());
                             const Range groups = blocks_.planes.piece(block, blocks_.pitch);
                             float* const sums = partial(block, slice);
                             std::fill_n(sums, blocks_.weight_count(), 0);
                             const Range own = patches_.piece(slice, slice_length_);
                             for (int64_t patch = own.begin; patch < own.end; ++patch) {
                               const int64_t first_plane = patch / blocks_.patches() * blocks_.planes.end;
                               const Region out =
                                   blocks_.outputs({first_plane + groups.begin, first_plane + groups.end},
                                                   patch % blocks_.patches());
                               output(out, outputs.data());
                               blocks_.for_each_line(out, image.get(blocks_.pixels_under(out)), sums,
                                                     outputs.data(), simd::correlate_planes);
                             }
                           }
                         });
    const simd::Folder sum = simd::folder(graph::Reducer::Sum, DType::F32, DType::F32);
    launch.workers.share(
        blocks_.plane_blocks(), blocks_.plane_blocks() * store_.cycles(blocks_.weight_count()),
        [&](Share& share) {
          PortRunner store(store_, launch, share.scratch());
          while (const auto block = share.next()) {
            for (int64_t slice = 1; slice < slices_; ++slice)
              sum.merge({partial(*block, 0)}, {partial(*block, slice)}, blocks_.weight_count(), 1, 1);
            store(blocks_.weights(blocks_.planes.piece(*block, blocks_.pitch)), partial(*block, 0));
          }
        });
  }

 private:
  Blocks blocks_;
  /// Over the whole batch.
  Range patches_;
  int64_t slice_length_;
  int64_t slices_;
  PaddedImage image_;
  PortCode output_;
  PortCode store_;
  size_t partials_;
};

}  // namespace

std::unique_ptr<Kernel> depthwise(const Convolution& convolution, const Convolution::Ports& ports,
                                  Lowering to) {
  return std::make_unique<ForwardKernel>(convolution, ports, to);
}

std::unique_ptr<Kernel> depthwise(const Gradient& gradient, const Gradient::Ports& ports, Lowering to) {
  return std::make_unique<GradientKernel>(gradient, ports, to);
}

}  // namespace pumice::cpu::convolution
