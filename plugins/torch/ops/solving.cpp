// Triangular systems, and the factorisations that lead to them.

#include <ATen/native/LinearAlgebraUtils.h>

#include "dispatch/define.h"
#include "ops/linear_algebra/cholesky.h"
#include "ops/linear_algebra/ldl.h"
#include "ops/linear_algebra/lu.h"
#include "ops/matrix_results.h"

namespace pumice::pytorch {
namespace {

using namespace at::meta;

/// For an operator whose kernel in PyTorch only calls others. Its derivative relies on how it does that.
template <class Structured>
void as_pytorch_composes(torch::Library& library, const char* name) {
  register_kernel(library, name, [](Arguments arguments, Outputs& outputs) {
    using Tuple = typename Parameters<decltype(&Structured::impl)>::Tuple;
    Checked<Structured> checked(arguments, outputs);
    std::vector<c10::IValue> all = arguments.vec();
    const size_t results = std::tuple_size_v<Tuple> - all.size();
    // It may write a result before it has read its inputs.
    for (c10::IValue& input : all) {
      for (size_t index = 0; index < results && input.isTensor(); ++index) {
        if (input.toTensor().is_alias_of(outputs[index])) input = input.toTensor().clone();
      }
    }
    while (all.size() < std::tuple_size_v<Tuple>) all.emplace_back(outputs[all.size() - arguments.size()]);
    call_unboxed<Tuple>(all, [&](const auto&... values) { checked.impl(values...); });
  });
}

Tensor solve_with_triangle(const Tensor& a, const Tensor& b, bool upper, bool left, bool unitriangular) {
  at::native::checkInputsSolver(a, b, left, "linalg.solve_triangular");
  const auto [whole_b, whole_a] = at::native::_linalg_broadcast_batch_dims(b, a, nullptr);
  // The CPU avoids a copy of such a matrix, and that shows in the result's layout.
  const bool is_adjoint = whole_a.is_conj() && whole_a.mT().is_contiguous();
  Tensor out =
      is_adjoint ? at::empty(whole_b.sizes(), a.options()) : empty_by_columns(whole_b.sizes(), a.options());
  const linalg::Triangle triangle{view_of(a), upper, unitriangular};
  linalg::solve_triangular(stream(), "solve_triangular", on_the_left(out, left),
                           left ? triangle : triangle.transposed(), on_the_left(b, left));
  return out;
}

void deprecated_triangular_solve(const Outputs& out, const Tensor& b, const Tensor& a, bool upper,
                                 bool transpose, bool unitriangular) {
  const linalg::Triangle triangle{view_of(a), upper, unitriangular};
  ops::copy(stream(), view_of(out[1]), triangle.matrix);
  linalg::solve_triangular(stream(), "triangular_solve", view_of(out[0]),
                           transpose ? triangle.transposed() : triangle, view_of(b));
}

void factor_by_cholesky(const Tensor& out, const Tensor& info, const Tensor& a, bool upper) {
  linalg::cholesky(stream(), on_the_left(out, !upper), view_of(info), on_the_left(a, !upper));
}

void cholesky_ex(const Outputs& out, const Tensor& a, bool upper, bool checks) {
  factor_by_cholesky(out[0], out[1], a, upper);
  if (checks) check_info(out[1], "torch.linalg.cholesky_ex");
}

void deprecated_cholesky(Arguments arguments, Outputs& out) {
  const Tensor& a = arguments[0].toTensor();
  at::native::squareCheckInputs(a, "cholesky");
  // Unlike its siblings, it resizes an `out=` to lie by rows.
  const bool by_columns = !out[0].defined();
  out.shape(0, a.sizes(), at::native::batched_matrix_contiguous_strides(a.sizes(), by_columns), a.options());
  const Tensor info = empty_for_each_matrix(a);
  factor_by_cholesky(out[0], info, a, arguments[1].toBool());
  check_info(info, "cholesky");
}

Tensor solve_by_cholesky(const Tensor& b, const Tensor& factor, bool upper) {
  Tensor out = empty_by_columns(b.sizes(), b.options());
  linalg::cholesky_solve(stream(), view_of(out), {view_of(factor), upper}, view_of(b));
  return out;
}

Tensor invert_by_cholesky(const Tensor& factor, bool upper) {
  at::native::squareCheckInputs(factor, "cholesky_inverse");
  Tensor out = empty_by_columns(factor.sizes(), factor.options());
  const Tensor info = empty_for_each_matrix(factor);
  linalg::cholesky_inverse(stream(), view_of(out), view_of(info), {view_of(factor), upper});
  check_info(info, "cholesky_inverse");
  return out;
}

void lu_factor_ex(const Outputs& out, const Tensor& a, bool pivots, bool checks) {
  linalg::lu(stream(), {view_of(out[0]), view_of(out[1])}, view_of(out[2]), view_of(a), pivots);
  if (checks) check_info(out[2], "torch.linalg.lu_factor_ex");
}

void solve_by_lu(const Outputs& out, const Tensor& packed, const Tensor& pivots, const Tensor& b, bool left,
                 bool adjoint) {
  linalg::lu_solve(stream(), on_the_left(out[0], left),
                   {view_of(adjoint ? packed.conj() : packed), view_of(pivots)}, on_the_left(b, left),
                   /*transposes=*/left == adjoint);
}

void unpack_lu(const Outputs& out, const Tensor& packed, const Tensor& pivots, bool unpacks_data,
               bool unpacks_pivots) {
  if (unpacks_data) linalg::unpack_triangles(stream(), view_of(out[1]), view_of(out[2]), view_of(packed));
  if (unpacks_pivots) linalg::unpack_pivots(stream(), view_of(out[0]), view_of(pivots));
}

void ldl_factor_ex(const Outputs& out, const Tensor& a, bool hermitian, bool checks) {
  linalg::ldl(stream(), {view_of(out[0]), view_of(out[1]), hermitian}, view_of(out[2]), view_of(a));
  if (checks) check_info(out[2], "torch.linalg.ldl_factor_ex");
}

void solve_by_ldl(const Outputs& out, const Tensor& packed, const Tensor& pivots, const Tensor& b,
                  bool hermitian) {
  linalg::ldl_solve(stream(), view_of(out[0]), {view_of(packed), view_of(pivots), hermitian}, view_of(b));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  define(m, "linalg_solve_triangular", solve_with_triangle);
  structured<structured_triangular_solve>(m, "triangular_solve", deprecated_triangular_solve);

  structured<structured_linalg_cholesky_ex>(m, "linalg_cholesky_ex", cholesky_ex);
  // Later versions of torch have dropped it.
  if (c10::Dispatcher::singleton().findSchema({"aten::cholesky", ""}))
    register_kernel(m, "cholesky", deprecated_cholesky);
  define(m, "_cholesky_solve_helper", solve_by_cholesky);
  define(m, "cholesky_inverse", invert_by_cholesky);

  structured<structured_linalg_lu_factor_ex>(m, "linalg_lu_factor_ex", lu_factor_ex);
  structured<structured_linalg_lu_solve>(m, "linalg_lu_solve", solve_by_lu);
  structured<structured_lu_unpack>(m, "lu_unpack", unpack_lu);
  as_pytorch_composes<at::native::structured_linalg_lu_out>(m, "linalg_lu");
  as_pytorch_composes<at::native::structured__linalg_solve_ex_out>(m, "_linalg_solve_ex");
  as_pytorch_composes<at::native::structured_linalg_inv_ex_out>(m, "linalg_inv_ex");
  as_pytorch_composes<at::native::structured__linalg_det_out>(m, "_linalg_det");
  as_pytorch_composes<at::native::structured__linalg_slogdet_out>(m, "_linalg_slogdet");

  structured<structured_linalg_ldl_factor_ex>(m, "linalg_ldl_factor_ex", ldl_factor_ex);
  structured<structured_linalg_ldl_solve>(m, "linalg_ldl_solve", solve_by_ldl);
}

}  // namespace pumice::pytorch
