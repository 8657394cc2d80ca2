#include "cpu/kernels/convolution/padded_image.h"

#include "cpu/kernels/convolution/convolution.h"

namespace pumice::cpu::convolution {

graph::Port unpadded(graph::Port image) {
  graph::Instruction& read = image.code[image.yields.front()];
  read.operands[0] = graph::kNoValue;
  image.accesses[read.immediate].roams = false;
  image.prune([](const graph::Access& /*write*/) { return true; });
  return image;
}

PaddedImage::Reader::Reader(const PaddedImage& image, int64_t elements, const Launch& launch,
                            Scratch& scratch)
    : image_(image), runner_(image.code_, launch, scratch), buffer_(scratch.take<float>(elements)) {
  // What fills out a vector is multiplied too, which takes far longer if it is subnormal.
  std::ranges::fill(buffer_, 0);
}

Region PaddedImage::Reader::inside(Region region) const {
  const auto clip = [](Range& range, Range limits) {
    range = {std::clamp(limits.begin, range.begin, range.end),
             std::clamp(limits.end, range.begin, range.end)};
  };
  clip(region[kY], image_.ys_);
  clip(region[kX], image_.xs_);
  return region;
}

float* PaddedImage::Reader::get(const Region& region) {
  const Dims& strides = image_.strides_;
  const Region real = inside(region);
  const int64_t left = (real[kX].begin - region[kX].begin) * strides[kX];
  const int64_t right = (real[kX].end - region[kX].begin) * strides[kX];
  const int64_t width = region[kX].size() * strides[kX];
  const int64_t layers = real == region ? 0 : strides[kX] == 1 ? region[kChannel].size() : 1;
  for (int64_t layer = 0; layer < layers; ++layer) {
    float* row = &buffer_[layer * strides[kChannel]];
    for (int64_t y = region[kY].begin; y < region[kY].end; ++y, row += strides[kY]) {
      const bool is_real = real[kY].begin <= y && y < real[kY].end;
      std::fill(row, row + (is_real ? left : right), 0);
      std::fill(row + right, row + width, 0);
    }
  }
  runner_(real, buffer_.data() + (real[kY].begin - region[kY].begin) * strides[kY] + left);
  return buffer_.data();
}

}  // namespace pumice::cpu::convolution
