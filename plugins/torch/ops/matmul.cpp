#include "ops/products/matmul.h"

#include <ATen/native/GroupedMMUtils.h>

#include "dispatch/define.h"
#include "ops/products/grouped_matmul.h"
#include "ops/tf32.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;

auto multiply(const char* name) {
  return [name](const Outputs& out, const Tensor& a, const Tensor& b) {
    ops::matmul(stream(), name, view_of(out[0]), view_of(a), view_of(b), std::nullopt, product_precision());
  };
}

auto multiply_and_add(const char* name) {
  return [name](const Outputs& out, const Tensor& addend, const Tensor& a, const Tensor& b,
                const at::Scalar& beta, const at::Scalar& alpha) {
    // A vector is a matrix of one column.
    const auto matrix = [&](const Tensor& tensor) {
      return b.dim() == 1 ? view_of(tensor).repeat(static_cast<int>(tensor.dim()), 1) : view_of(tensor);
    };
    ops::matmul(stream(), name, matrix(out[0]), view_of(a), matrix(b),
                ops::Accumulate{matrix(addend), scalar_of(beta), scalar_of(alpha)}, product_precision());
  };
}

Tensor dot(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.dim() == 1 && b.dim() == 1, "1D tensors expected, but got ", a.dim(), "D and ", b.dim(),
              "D tensors");
  const Tensor out = at::empty({}, a.options());
  ops::matmul(stream(), "dot", view_of(out).expand({1, 1}), view_of(a).repeat(0, 1), view_of(b).repeat(1, 1));
  return out;
}

Tensor multiply_groups(const Tensor& a, const Tensor& b, const std::optional<Tensor>& ends,
                       const std::optional<Tensor>& bias, std::optional<at::ScalarType> dtype) {
  at::native::_grouped_mm_validate_inputs(a, b, ends, bias, dtype);
  const Tensor out = at::native::create_grouped_gemm_output_tensor(
      a, b, ends, at::native::_resolve_grouped_mm_out_dtype(a, b, dtype));
  if (ends) {
    ops::grouped_matmul(stream(), view_of(out), view_of(a), view_of(b), view_of(*ends));
  } else {
    ops::matmul(stream(), "grouped_mm", view_of(out), view_of(a), view_of(b));
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  structured<structured_mm>(m, "mm", multiply("mm"));
  structured<structured_bmm>(m, "bmm", multiply("bmm"));
  structured<structured_addmm>(m, "addmm", multiply_and_add("addmm"));
  structured<structured_baddbmm>(m, "baddbmm", multiply_and_add("baddbmm"));
  structured<structured_addmv>(m, "addmv", multiply_and_add("addmv"));
  define(m, "dot", dot);
  define(m, "_grouped_mm", multiply_groups);
}

}  // namespace pumice::pytorch
