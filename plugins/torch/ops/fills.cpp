// Tensors whose elements follow from their position.

#include <ATen/ScalarOps.h>
#include <ATen/native/RangeUtils.h>

#include "dispatch/define.h"
#include "ops/indexing/diagonals.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;

/// `value` in the dtype of `like`. Raises PyTorch's error if it does not fit.
Tensor checked_scalar(at::Scalar value, const Tensor& like) {
  // For these two, the conversion below would give infinity.
  if (like.scalar_type() == at::kHalf) value = value.toHalf();
  if (like.scalar_type() == at::kBFloat16) value = value.toBFloat16();
  return at::detail::scalar_tensor_static(value, like.scalar_type(), at::kCPU);
}

void fill_with(const Tensor& self, const at::Scalar& value) {
  // Unlike other updates, filling may write one element many times.
  View view = view_of(self);
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.strides[dim] == 0) view.shape[dim] = std::min<int64_t>(view.shape[dim], 1);
  }
  ops::fill(stream(), view, scalar_of(checked_scalar(value, self).item()));
}

void require_scalar(const char* name, const Tensor& value) {
  TORCH_CHECK(value.dim() == 0, name, " only supports a 0-dimensional value tensor, but got tensor with ",
              value.dim(), " dimension(s).");
}

void fill_from(const Tensor& self, const Tensor& value) {
  require_scalar("fill_", value);
  if (value.is_cpu()) {
    fill_with(self, value.item());
  } else {
    ops::copy(stream(), view_of(self), view_of(value));
  }
}

void fill_masked(const Tensor& self, const Tensor& mask, const Tensor& value) {
  require_scalar("masked_fill_", value);
  TORCH_CHECK(mask.scalar_type() == at::kBool,
              "masked_fill_ only supports boolean masks, but got mask with dtype ", mask.dtype());
  const View out = view_of(self);
  ops::map(stream(), "masked_fill", out, [&](Expression& element) {
    const Value chosen = read(element, mask, DType::Bool);
    const Value filler = read(element, value, out.dtype);
    return where(chosen, filler, element.read(out));
  });
}

void arange(Arguments arguments, Outputs& outputs) {
  const at::Scalar start = arguments[0].toScalar();
  const at::Scalar end = arguments[1].toScalar();
  const at::Scalar step = arguments[2].toScalar();
  const int64_t size = outputs[0].scalar_type() == at::kLong
                           ? at::native::compute_arange_size<int64_t>(start, end, step)
                           : at::native::compute_arange_size<double>(start, end, step);
  if (outputs[0].numel() != size) outputs.shape(0, {size}, {}, outputs[0].options());
  ops::arange(stream(), view_of(outputs[0]), scalar_of(start), scalar_of(step));
}

void eye(Arguments arguments, Outputs& outputs) {
  const int64_t rows = arguments.front().toInt();
  const int64_t columns = arguments.back().toInt();
  TORCH_CHECK(rows >= 0 && columns >= 0, "eye: expected sizes of 0 or more, but got ", rows, " and ",
              columns);
  outputs.shape(0, {rows, columns}, {}, outputs[0].options());
  ops::map(stream(), "eye", view_of(outputs[0]),
           [](Expression& element) { return ops::above_diagonal(element, 2) == 0; });
}

template <bool kUpper>
void triangle(const Outputs& outputs, const Tensor& self, int64_t diagonal) {
  const View input = view_of(self);
  ops::map(stream(), kUpper ? "triu" : "tril", view_of(outputs[0]), [&](Expression& element) {
    return ops::triangle(element, input, kUpper, element.argument(diagonal, DType::I64));
  });
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  register_kernel(m, "fill_.Scalar",
                  [](Arguments arguments, Outputs& self) { fill_with(self[0], arguments[1].toScalar()); });
  register_kernel(m, "zero_", [](Arguments /*arguments*/, Outputs& self) { fill_with(self[0], 0); });
  define(m, "fill_.Tensor", fill_from);
  define(m, "masked_fill_.Tensor", fill_masked);
  define(m, "masked_fill_.Scalar", [](const Tensor& self, const Tensor& mask, const at::Scalar& value) {
    fill_masked(self, mask, checked_scalar(value, self));
  });
  register_kernel(m, "arange.start_out", arange);
  register_kernel(m, "eye.out", eye);
  register_kernel(m, "eye.m_out", eye);
  structured<structured_triu>(m, "triu", triangle<true>);
  structured<structured_tril>(m, "tril", triangle<false>);
}

}  // namespace pumice::pytorch
