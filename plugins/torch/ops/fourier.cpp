#include "ops/spectra/fourier.h"

#include <ATen/native/SpectralOpsUtils.h>

#include "dispatch/define.h"

namespace pumice::pytorch {
namespace {

using Order = at::DimVector;

Order outermost_first(at::IntArrayRef dims, at::IntArrayRef strides) {
  Order order(dims);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t dim) { return strides[dim]; });
  return order;
}

/// How the CPU lays out a transform along `inner` of a tensor with these strides: the batch goes outside, in
/// its own order. Without MKL it is contiguous.
Order result_order(at::IntArrayRef strides, const Order& inner) {
  Order batch;
  for (int64_t dim = 0; dim < std::ssize(strides); ++dim) {
    if (!at::hasMKL() || std::ranges::count(inner, dim) == 0) batch.push_back(dim);
  }
  if (!at::hasMKL()) return batch;
  Order order = outermost_first(batch, strides);
  order.append(inner.begin(), inner.end());
  return order;
}

at::DimVector strides_in(const Order& order, at::IntArrayRef sizes) {
  const Dims dims = dims_of(order);
  return at::DimVector(
      sizes_of(contiguous_strides(dims_of(sizes).pick(dims)).pick(inverse_permutation(dims))));
}

at::DimVector checked_dims(const Tensor& self, at::IntArrayRef dims) {
  TORCH_CHECK(!dims.empty() && self.dim() > 0, "fft: expected a dimension to transform");
  at::DimVector wrapped(dims);
  for (int64_t& dim : wrapped) dim = wrap_dim(dim, self);
  // This refuses any that is named twice.
  wrap_dims(dims, self.dim());
  return wrapped;
}

/// `signal` is whichever of the input and the output has all the points.
void transform(const Tensor& out, const Tensor& self, const Tensor& signal, at::IntArrayRef dims,
               int64_t normalization, bool inverse) {
  using enum at::native::fft_norm_mode;
  const auto mode = static_cast<at::native::fft_norm_mode>(normalization);
  const auto points = static_cast<double>(dims_of(signal.sizes()).pick(dims_of(dims)).product());
  const double divisor = mode == by_n ? points : mode == by_root_n ? std::sqrt(points) : 1;
  ops::fourier_transform(stream(), {"fft", dims_of(dims), inverse, 1 / divisor}, view_of(out), view_of(self));
}

Tensor result_like(const Tensor& self, at::IntArrayRef sizes, const Order& order, at::ScalarType type) {
  return at::empty_strided(sizes, strides_in(order, sizes), self.options().dtype(type));
}

Tensor complex_to_complex(const Tensor& self, at::IntArrayRef given, int64_t normalization, bool forward) {
  TORCH_CHECK(self.is_complex(), "fft: expected a complex tensor, but got ", self.scalar_type());
  if (given.empty()) return self.clone();
  const Order dims = outermost_first(checked_dims(self, given), self.strides());
  Tensor out = result_like(self, self.sizes(), result_order(self.strides(), dims), self.scalar_type());
  transform(out, self, self, dims, normalization, !forward);
  return out;
}

Tensor real_to_complex(const Tensor& self, at::IntArrayRef given, int64_t normalization, bool onesided) {
  TORCH_CHECK(self.is_floating_point(), "fft: expected a real tensor, but got ", self.scalar_type());
  const at::DimVector named = checked_dims(self, given);
  Order dims = outermost_first(at::IntArrayRef(named).slice(0, named.size() - 1), self.strides());
  dims.push_back(named.back());
  at::DimVector sizes(self.sizes());
  if (onesided) sizes[dims.back()] = sizes[dims.back()] / 2 + 1;
  Tensor out =
      result_like(self, sizes, result_order(self.strides(), dims), c10::toComplexType(self.scalar_type()));
  transform(out, self, self, dims, normalization, /*inverse=*/false);
  return out;
}

Tensor complex_to_real(const Tensor& self, at::IntArrayRef given, int64_t normalization, int64_t length) {
  TORCH_CHECK(self.is_complex(), "fft: expected a complex tensor, but got ", self.scalar_type());
  const at::DimVector dims = checked_dims(self, given);
  // The CPU takes the other dimensions first, as a transform of their own.
  at::DimVector strides(self.strides());
  if (dims.size() > 1) {
    const Order others = outermost_first(at::IntArrayRef(dims).slice(0, dims.size() - 1), strides);
    strides = strides_in(result_order(strides, others), self.sizes());
  }
  at::DimVector sizes(self.sizes());
  sizes[dims.back()] = length;
  Tensor out = result_like(self, sizes, result_order(strides, {dims.back()}),
                           c10::toRealValueType(self.scalar_type()));
  transform(out, self, out, dims, normalization, /*inverse=*/true);
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  define(m, "_fft_c2c", complex_to_complex);
  define(m, "_fft_r2c", real_to_complex, {.keeps_dtype = false});
  define(m, "_fft_c2r", complex_to_real, {.keeps_dtype = false});
}

}  // namespace pumice::pytorch
