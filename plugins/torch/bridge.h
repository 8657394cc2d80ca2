#pragma once

#include "aten.h"
#include "base/error.h"
#include "ops/map.h"
#include "runtime/stream.h"

/// The PyTorch plug-in. This header converts between PyTorch's types and the core's.
namespace pumice::pytorch {

using at::Tensor;
using graph::Expression;
using graph::Value;
using graph::View;

inline constexpr c10::DeviceType kDeviceType = c10::DeviceType::PrivateUse1;

/// The current device's stream. Kernels run with their tensors' device current.
runtime::Stream& stream();

// These throw Unsupported for what the core cannot represent, which sends the operation to the CPU.
DType dtype_of(at::ScalarType type);
Scalar scalar_of(const at::Scalar& scalar);
inline Dims dims_of(at::IntArrayRef values) { return Dims(std::span(values.data(), values.size())); }
/// A CPU tensor, such as a scalar or a list of indices, is uploaded.
View view_of(const Tensor& tensor);
std::optional<View> view_of(const std::optional<Tensor>& tensor);
/// Leaves out its lazy conjugation and negation.
View stored_view_of(const Tensor& tensor);
/// For operators along a dimension, which treat a scalar as a vector of one.
inline View at_least_1d(const Tensor& tensor) {
  return tensor.dim() == 0 ? view_of(tensor).repeat(0, 1) : view_of(tensor);
}

inline at::IntArrayRef sizes_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

inline int wrap_dim(int64_t dim, const Tensor& tensor) {
  return static_cast<int>(at::maybe_wrap_dim(dim, tensor.dim()));
}
/// Wraps negative dimensions and rejects repeated ones. None means all.
Dims wrap_dims(at::OptionalIntArrayRef dims, int64_t rank);

/// Reads a device tensor, or passes a CPU scalar as an argument, in `type` or its arithmetic type.
Value read(Expression& element, const Tensor& tensor, DType type);

/// Raises the exception, such as KeyboardInterrupt, with which a signal's handler ended a wait.
[[noreturn]] void raise_from_signal_handler();

/// Runs `call`, raising the Python exceptions that PyTorch's users expect.
template <class Call>
decltype(auto) with_torch_errors(Call call) {
  try {
    return call();
  } catch (const OutOfMemory& error) {
    TORCH_CHECK_WITH(OutOfMemoryError, false, error.what());
  } catch (const BadIndex& error) {
    TORCH_CHECK_INDEX(false, error.what());
  } catch (const Interrupted&) {
    raise_from_signal_handler();
  }
}

}  // namespace pumice::pytorch
