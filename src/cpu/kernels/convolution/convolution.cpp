#include "cpu/kernels/convolution/convolution.h"

namespace pumice::cpu {

using namespace convolution;

std::unique_ptr<Kernel> lower(const Convolution& convolution, const Convolution::Ports& ports, Lowering to) {
  if (convolution.winograd_tile != 0) return winograd(convolution, ports, to);
  const bool is_strided = convolution.stride != std::array{1, 1};
  const bool fills_vectors = ports.image.axis_size(kChannel) == 1 && ports.image.axis_size(kPlane) >= 16;
  // Few filters are better served along x, unless each plane has its own.
  const bool is_grouped = ports.image.shape[1] > 1;
  return is_strided || (is_grouped && fills_vectors) ? depthwise(convolution, ports, to)
                                                     : along_rows(convolution, ports, to);
}

std::unique_ptr<Kernel> lower(const Gradient& gradient, const Gradient::Ports& ports, Lowering to) {
  return gradient.winograd_tile != 0 ? winograd(gradient, ports, to) : depthwise(gradient, ports, to);
}

}  // namespace pumice::cpu
