#include "ops/pooling.h"

#include "dispatch/define.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;
using at::IntArrayRef;

/// One value stands for both dimensions, and none for `otherwise`.
Dims pair(IntArrayRef values, IntArrayRef otherwise = {}) {
  const IntArrayRef chosen = values.empty() ? otherwise : values;
  return {chosen.front(), chosen.back()};
}

void max_pool(const Outputs& out, const Tensor& self, IntArrayRef window, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation) {
  ops::max_pool(stream(), pair(window), {pair(stride, window), pair(padding), pair(dilation)},
                view_of(out[0]), view_of(out[1]), view_of(self));
}

void max_pool_backward(const Outputs& out, const Tensor& grad, const Tensor& /*self*/, IntArrayRef window,
                       IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation, bool /*ceil_mode*/,
                       const Tensor& indices) {
  ops::max_pool_backward(stream(), pair(window), {pair(stride, window), pair(padding), pair(dilation)},
                         view_of(out[0]), view_of(grad), view_of(indices));
}

void average_pool(const Outputs& out, const Tensor& self, IntArrayRef window, IntArrayRef stride,
                  IntArrayRef padding, bool /*ceil_mode*/, bool counts_padding,
                  std::optional<int64_t> divisor) {
  ops::average_pool(stream(), {2, pair(window), pair(stride, window), pair(padding), counts_padding, divisor},
                    view_of(out[0]), view_of(self));
}

void average_pool_backward(const Outputs& out, const Tensor& grad, const Tensor& /*self*/, IntArrayRef window,
                           IntArrayRef stride, IntArrayRef padding, bool /*ceil_mode*/, bool counts_padding,
                           std::optional<int64_t> divisor) {
  ops::average_pool_backward(stream(),
                             {2, pair(window), pair(stride, window), pair(padding), counts_padding, divisor},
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
  const Tensor out = at::empty(sizes_of(shape), self.options().memory_format(self.suggest_memory_format()));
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
  structured<structured_max_pool2d_with_indices_backward>(m, "max_pool2d_with_indices_backward",
                                                          max_pool_backward);
  structured<structured_avg_pool2d>(m, "avg_pool2d", average_pool);
  structured<structured_avg_pool2d_backward>(m, "avg_pool2d_backward", average_pool_backward);
  define(m, "_adaptive_avg_pool2d", adaptive_average_pool<2>);
  define(m, "_adaptive_avg_pool2d_backward", adaptive_average_pool_backward<2>);
  define(m, "_adaptive_avg_pool3d", adaptive_average_pool<3>);
  define(m, "_adaptive_avg_pool3d_backward", adaptive_average_pool_backward<3>);
}

}  // namespace pumice::pytorch
