#include "ops/resampling/pixel_sums.h"

#include "ops/indexing/indexing.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {

PixelSums::PixelSums(Stream& stream, std::string_view name, const View& images)
    : stream_(stream),
      name_(name),
      images_(channels_last(images)),
      totals_(empty(stream, arithmetic_type(images.dtype), images_.shape)) {
  fill(stream, totals_, 0);
}

void PixelSums::add(const Dims& shape, const Formula& pixel, const Formula& term) const {
  if (totals_.numel() == 0 || shape.product() == 0) return;
  const int64_t channels = shape.back();
  const int64_t count = totals_.numel() / channels;
  const View pixels = empty(stream_, graph::index_type(count), reduced_shape(shape, {shape.size() - 1}));
  map(stream_, name_, pixels, pixel);
  const Subscript row{.indices = pixels, .size = count, .stride = channels, .ignored = -1};
  scatter(stream_, name_, View::contiguous(totals_.storage, totals_.dtype, {channels}).expand(shape),
          Updates{term}, {&row, 1}, Combine::Add);
}

void PixelSums::finish() const { copy(stream_, images_, totals_); }

}  // namespace pumice::ops
