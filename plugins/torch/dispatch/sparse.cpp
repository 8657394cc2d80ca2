// Sparse tensors. Most of PyTorch's kernels for them only rearrange dense tensors, and so serve any device.
// Those that loop over the entries are replaced in pumice/torch/composed/sparse.

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/native/DispatchStub.h>

#include "dispatch/fallback.h"
#include "dispatch/registry.h"

namespace at::native {
// PyTorch exports this, but does not ship its header.
using flatten_indices_fn = Tensor (*)(const Tensor& indices, IntArrayRef sizes);
DECLARE_DISPATCH(flatten_indices_fn, flatten_indices_stub)
}  // namespace at::native

namespace pumice::pytorch {
namespace {

using c10::DispatchKey;

/// The operators whose CPU kernels never touch an element. A name with no overload stands for them all.
constexpr std::string_view kFromDense =
    " _to_sparse _to_sparse_csr _to_sparse_csc _to_sparse_bsr _to_sparse_bsc ";
constexpr std::string_view kOfAnyLayout =
    " empty empty_like zeros clone copy_ copy_sparse_to_sparse_ zero_ fill_ normal_"
    " _sparse_coo_tensor_with_dims _sparse_coo_tensor_with_dims_and_tensors"
    " resize_ resize_as_sparse_ sparse_resize_ sparse_resize_and_clear_"
    " sparse_dim dense_dim _dimI _dimV _nnz is_coalesced _coalesced_"
    " indices _indices values _values crow_indices col_indices ccol_indices row_indices"
    " _to_dense _to_sparse _to_sparse_csr _to_sparse_csc"
    " _sparse_broadcast_to cat narrow_copy permute select select_copy unsqueeze view_as_real view_as_complex"
    " add.Tensor add_ sub sub_ mul.Tensor mul.Scalar mul_ div div_ floor_divide floor_divide_ pow"
    " mm mv any sum norm native_norm threshold_backward"
    " abs abs_ angle asin asin_ asinh asinh_ atan atan_ atanh atanh_ ceil ceil_ deg2rad deg2rad_"
    " _conj_physical conj_physical conj_physical_ erf erf_ erfinv erfinv_ expm1 expm1_ floor floor_"
    " frac frac_ isinf isnan isneginf isposinf log1p log1p_ nan_to_num nan_to_num_ neg neg_"
    " rad2deg rad2deg_ relu relu_ round round_ sgn sgn_ sign sign_ signbit sin sin_ sinh sinh_"
    " sqrt sqrt_ tan tan_ tanh tanh_ trunc trunc_ ";
constexpr std::string_view kOfCompressedLayouts = " mul.out sparse_mask ";

/// The device that a call names, or else that of its first tensor.
std::optional<at::Device> device_named_by(Arguments arguments) {
  std::optional<at::Device> found;
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice() && argument.toDevice().is_privateuseone()) return argument.toDevice();
    if (!found && argument.isTensor() && argument.toTensor().defined() &&
        argument.toTensor().is_privateuseone())
      found = argument.toTensor().device();
    if (!found && argument.isTensorList()) found = device_named_by(argument.toListRef());
  }
  return found;
}

template <DispatchKey kKernel>
void run_borrowed(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  // A new sparse tensor is made on the current device.
  const c10::OptionalDeviceGuard guard(
      device_named_by(torch::jit::last(*stack, op.schema().arguments().size())));
  op.callBoxedForDispatchKey(kKernel, *stack);
}

template <DispatchKey kKernel>
void borrow(torch::Library& library, std::string_view names) {
  constexpr std::string_view kNamespace = "aten::";
  const auto is_listed = [&](const std::string& name) {
    return name.starts_with(kNamespace) &&
           names.find(' ' + name.substr(kNamespace.size()) + ' ') != std::string_view::npos;
  };
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const std::string overload = c10::toString(name);
    if (!is_listed(name.name) && !is_listed(overload)) continue;
    const std::optional<c10::OperatorHandle> op = c10::Dispatcher::singleton().findSchema(name);
    if (op && op->hasKernelForDispatchKey(kKernel))
      library.impl(overload.c_str(), torch::CppFunction::makeFromBoxedFunction<&run_borrowed<kKernel>>());
  }
}

template <DispatchKey kKernel>
void run_missing_sparse_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  TORCH_CHECK_NOT_IMPLEMENTED(op.hasKernelForDispatchKey(kKernel), op.operator_name(),
                              " does not take sparse tensors of this layout, on the CPU or on Pumice");
  const c10::DeviceGuard guard(
      common_device(op.schema(), torch::jit::last(*stack, op.schema().arguments().size())));
  run_on_cpu(op, stack, "it has no kernel for sparse tensors", kKernel);
}

/// How the CPU fallback, and a composed operator, write an `out=` result.
Tensor overwrite_sparse(const Tensor& source, const Tensor& destination) {
  const Tensor moved = source.to(destination.device());
  // Only an empty COO tensor may shrink.
  if (destination.is_sparse()) return destination.zero_().copy_(moved);
  return destination.resize_as_sparse_(moved).copy_(moved);
}

Tensor flatten_indices(const Tensor& indices, at::IntArrayRef sizes) {
  Tensor flat = indices[0].to(at::kLong);
  for (int64_t dim = 1; dim < indices.size(0); ++dim) flat = flat * sizes[dim] + indices[dim];
  return flat;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  at::native::flatten_indices_stub.set_privateuse1_dispatch_ptr(flatten_indices);
  borrow<DispatchKey::CPU>(library, kFromDense);
}

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, library) {
  borrow<DispatchKey::SparseCPU>(library, kOfAnyLayout);
  library.impl("_copy_from_and_resize", overwrite_sparse);
}

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, library) {
  borrow<DispatchKey::SparseCsrCPU>(library, kOfAnyLayout);
  borrow<DispatchKey::SparseCsrCPU>(library, kOfCompressedLayouts);
  library.impl("_copy_from_and_resize", overwrite_sparse);
}

TORCH_LIBRARY_IMPL(_, SparsePrivateUse1, library) {
  library.fallback(
      torch::CppFunction::makeFromBoxedFunction<&run_missing_sparse_kernel<DispatchKey::SparseCPU>>());
}

TORCH_LIBRARY_IMPL(_, SparseCsrPrivateUse1, library) {
  library.fallback(
      torch::CppFunction::makeFromBoxedFunction<&run_missing_sparse_kernel<DispatchKey::SparseCsrCPU>>());
}

}  // namespace pumice::pytorch
