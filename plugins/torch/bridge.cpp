#include "bridge.h"

#include <ATen/WrapDimUtilsMulti.h>

#include "device/guard.h"
#include "device/storage.h"
#include "devices/devices.h"

namespace pumice::pytorch {

runtime::Stream& stream() { return devices::stream(current_device()); }

DType dtype_of(at::ScalarType type) {
  switch (type) {
    case at::kBool: return DType::Bool;
    case at::kByte: return DType::U8;
    case at::kChar: return DType::I8;
    case at::kShort: return DType::I16;
    case at::kInt: return DType::I32;
    case at::kLong: return DType::I64;
    case at::kHalf: return DType::F16;
    case at::kBFloat16: return DType::BF16;
    case at::kFloat: return DType::F32;
    case at::kDouble: return DType::F64;
    case at::kUInt16: return DType::U16;
    case at::kUInt32: return DType::U32;
    case at::kUInt64: return DType::U64;
    case at::kComplexHalf: return DType::C32;
    case at::kComplexFloat: return DType::C64;
    case at::kComplexDouble: return DType::C128;
    default: throw Unsupported(c10::str("kernels have no ", type, " type"));
  }
}

Scalar scalar_of(const at::Scalar& scalar) {
  if (scalar.isComplex()) return {scalar.toComplexDouble().real(), scalar.toComplexDouble().imag()};
  if (scalar.type() == at::kUInt64) return scalar.toUInt64();
  return scalar.isFloatingPoint() ? Scalar(scalar.toDouble()) : Scalar(scalar.toLong());
}

View view_of(const Tensor& tensor) {
  if (tensor.is_cpu()) return view_of(tensor.to(at::Device(kDeviceType, current_device())));
  // PyTorch leaves these flags to the kernels of a few operators. No kernel is given one to write.
  if (tensor.is_conj() || tensor.is_neg()) return view_of(tensor.clone());
  return stored_view_of(tensor);
}

View stored_view_of(const Tensor& tensor) {
  const DType dtype = dtype_of(tensor.scalar_type());
  auto [storage, offset] = place_of(tensor);
  return {std::move(storage), dtype, offset / size_of(dtype), dims_of(tensor.sizes()),
          dims_of(tensor.strides())};
}

std::optional<View> view_of(const std::optional<Tensor>& tensor) {
  return tensor && tensor->defined() ? std::optional(view_of(*tensor)) : std::nullopt;
}

Dims wrap_dims(at::OptionalIntArrayRef dims, int64_t rank) {
  const auto chosen = at::dim_list_to_bitset(dims, rank);
  Dims wrapped;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (chosen.none() || chosen[dim]) wrapped.push_back(dim);
  }
  return wrapped;
}

Value read(Expression& element, const Tensor& tensor, DType type) {
  if (tensor.is_cpu() && tensor.dim() == 0) return element.argument(scalar_of(tensor.item()), type);
  return element.read(view_of(tensor)).to(type);
}

}  // namespace pumice::pytorch
