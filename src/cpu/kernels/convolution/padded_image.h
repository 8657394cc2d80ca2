#pragma once

#include "cpu/ports/port_code.h"
#include "graph/families.h"

namespace pumice::cpu::convolution {

/// `image` without the guard that pads it, because a kernel can tell more cheaply where the padding is.
graph::Port unpadded(graph::Port image);

/// Copies regions of a port of (plane, channel, y, x) to float32, with zeros wherever they leave the tensor.
class PaddedImage {
 public:
  /// The port has no guard, and is valid for these values of y and x.
  PaddedImage(const graph::Port& port, Range ys, Range xs, const Dims& strides, const Dims& usual,
              Signature& signature)
      : ys_(ys),
        xs_(xs),
        strides_(strides),
        code_(port, {.yields = {{DType::F32, strides}}, .usual = usual}, signature) {}
  PaddedImage(const graph::Port& port, const graph::Windowing& windowing, const Dims& strides,
              const Dims& usual, Signature& signature)
      : PaddedImage(port, {windowing.first_inside[0], windowing.end_inside[0]},
                    {windowing.first_inside[1], windowing.end_inside[1]}, strides, usual, signature) {}

  int64_t cycles(int64_t elements) const { return code_.cycles(elements); }
  const Dims& strides() const { return strides_; }

  class Reader {
   public:
    /// `elements` is the size of the buffer that it fills.
    Reader(const PaddedImage& image, int64_t elements, const Launch& launch, Scratch& scratch);

    /// Valid until the next call.
    float* get(const Region& region);
    void foresee(const Region& region, simd::Fetcher& fetcher) { runner_.foresee(inside(region), fetcher); }

   private:
    Region inside(Region region) const;

    const PaddedImage& image_;
    PortRunner runner_;
    std::span<float> buffer_;
  };

 private:
  Range ys_;
  Range xs_;
  /// Either x is innermost, or y and x are outermost.
  Dims strides_;
  PortCode code_;
};

}  // namespace pumice::cpu::convolution
