#include "ops/windows/pooling.h"

#include <ATen/native/Pool.h>

#include "dispatch/define.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;
using at::IntArrayRef;

/// One value stands for every dimension, and none for `otherwise`.
template <int kRank>
Dims each(IntArrayRef values, IntArrayRef otherwise = {}) {
  const IntArrayRef chosen = values.empty() ? otherwise : values;
  TORCH_CHECK(chosen.size() == 1 || chosen.size() == kRank, "pooling expected 1 or ", kRank,
              " values, but got ", chosen);
  return chosen.size() == 1 ? Dims::filled(kRank, chosen[0]) : dims_of(chosen);
}

template <int kRank>
ops::Sliding sliding_of(IntArrayRef window, IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation) {
  return {each<kRank>(stride, window), each<kRank>(padding), each<kRank>(dilation)};
}

void max_pool(const Outputs& out, const Tensor& self, IntArrayRef window, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation) {
  ops::max_pool(stream(), each<2>(window), sliding_of<2>(window, stride, padding, dilation), view_of(out[0]),
                view_of(out[1]), view_of(self));
}

/// PyTorch ships no checks for this one.
std::tuple<Tensor, Tensor> max_pool_3d(const Tensor& self, IntArrayRef window, IntArrayRef stride,
                                       IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  TORCH_CHECK(self.dim() == 4 || self.dim() == 5, "max_pool3d: expected 4 or 5 dimensions, but got shape ",
              self.sizes());
  const Dims taps = each<3>(window);
  const ops::Sliding sliding = sliding_of<3>(window, stride, padding, dilation);
  Dims shape = dims_of(self.sizes());
  for (int axis = 0; axis < 3; ++axis) {
    int64_t& size = shape[self.dim() - 3 + axis];
    size = at::native::pooling_output_shape(size, taps[axis], sliding.padding[axis], sliding.stride[axis],
                                            sliding.dilation[axis], ceil_mode);
    TORCH_CHECK(taps[axis] > 0 && size > 0, "max_pool3d: a window of ", window, " does not fit shape ",
                self.sizes());
  }
  const Tensor out = at::empty(sizes_of(shape),
                               self.options().memory_format(self.dim() == 5 ? self.suggest_memory_format()
                                                                            : at::MemoryFormat::Contiguous));
  const Tensor indices = at::empty_like(out, at::kLong);
  ops::max_pool(stream(), taps, sliding, view_of(out), view_of(indices), view_of(self));
  return {out, indices};
}

template <int kRank>
Tensor max_pool_backward(const Tensor& grad, const Tensor& self, IntArrayRef window, IntArrayRef stride,
                         IntArrayRef padding, IntArrayRef dilation, bool /*ceil_mode*/,
                         const Tensor& indices) {
  const Tensor out = at::empty_like(self, self.suggest_memory_format());
  ops::max_pool_backward(stream(), each<kRank>(window), sliding_of<kRank>(window, stride, padding, dilation),
                         view_of(out), view_of(grad), view_of(indices));
  return out;
}

template <int kRank>
void average_pool(const Outputs& out, const Tensor& self, IntArrayRef window, IntArrayRef stride,
                  IntArrayRef padding, bool /*ceil_mode*/, bool counts_padding,
                  std::optional<int64_t> divisor) {
  ops::average_pool(stream(),
                    {kRank, each<kRank>(window), each<kRank>(stride, window), each<kRank>(padding),
                     counts_padding, divisor},
                    view_of(out[0]), view_of(self));
}

template <int kRank>
void average_pool_backward(const Outputs& out, const Tensor& grad, const Tensor& /*self*/, IntArrayRef window,
                           IntArrayRef stride, IntArrayRef padding, bool /*ceil_mode*/, bool counts_padding,
                           std::optional<int64_t> divisor) {
  ops::average_pool_backward(stream(),
                             {kRank, each<kRank>(window), each<kRank>(stride, window), each<kRank>(padding),
                              counts_padding, divisor},
                             view_of(out[0]), view_of(grad));
}

template <int kRank>
Tensor adaptive_average_pool(const Tensor& self, IntArrayRef size) {
  TORCH_CHECK(self.is_floating_point() || self.is_complex(), "adaptive_avg_pool: expected floats, but got ",
              self.scalar_type());
  const bool has_rank = size.size() == kRank && (self.dim() == kRank + 1 || self.dim() == kRank + 2);
  TORCH_CHECK(has_rank && dims_of(self.sizes()).from(static_cast<int>(self.dim()) - kRank).product() > 0,
              "adaptive_avg_pool: shape ", self.sizes(), " cannot be pooled to ", size);
  const Dims shape = dims_of(self.sizes().slice(0, self.dim() - kRank)) + dims_of(size);
  const at::MemoryFormat format = kRank == 2 ? self.suggest_memory_format() : at::MemoryFormat::Contiguous;
  const Tensor out = at::empty(sizes_of(shape), self.options().memory_format(format));
  ops::average_pool(stream(), {kRank}, view_of(out), view_of(self));
  return out;
}

template <int kRank>
Tensor adaptive_average_pool_backward(const Tensor& grad, const Tensor& self) {
  const Tensor out = at::empty_like(self, self.suggest_memory_format());
  ops::average_pool_backward(stream(), {kRank}, view_of(out), view_of(grad));
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  structured<structured_max_pool2d_with_indices>(m, "max_pool2d_with_indices", max_pool);
  define(m, "max_pool2d_with_indices_backward", max_pool_backward<2>);
  define(m, "max_pool3d_with_indices", max_pool_3d);
  define(m, "max_pool3d_with_indices_backward", max_pool_backward<3>);
  structured<structured_avg_pool2d>(m, "avg_pool2d", average_pool<2>);
  structured<structured_avg_pool2d_backward>(m, "avg_pool2d_backward", average_pool_backward<2>);
  structured<structured_avg_pool3d>(m, "avg_pool3d", average_pool<3>);
  structured<structured_avg_pool3d_backward>(m, "avg_pool3d_backward", average_pool_backward<3>);
  define(m, "_adaptive_avg_pool2d", adaptive_average_pool<2>);
  define(m, "_adaptive_avg_pool2d_backward", adaptive_average_pool_backward<2>);
  define(m, "_adaptive_avg_pool3d", adaptive_average_pool<3>);
  define(m, "_adaptive_avg_pool3d_backward", adaptive_average_pool_backward<3>);
}

}  // namespace pumice::pytorch
