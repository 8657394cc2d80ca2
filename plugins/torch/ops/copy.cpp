// Copies to, from and on the device. They work for every dtype and rank, because the CPU fallback
// stands on them.

#include <ATen/EmptyTensor.h>

#include <bit>

#include "bridge.h"
#include "device/storage.h"
#include "devices/devices.h"
#include "dispatch/fallback.h"
#include "ops/elementwise/float8.h"

namespace pumice::pytorch {
namespace {

runtime::Stream& stream_of(const Tensor& tensor) { return devices::stream(tensor.device().index()); }

/// From a tensor's first element to its last.
std::span<std::byte> host_span(const Tensor& tensor) {
  const size_t bytes = at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
  return {static_cast<std::byte*>(const_cast<void*>(tensor.const_data_ptr())), bytes};
}

/// Whether the same bytes would mean the same tensor in both.
bool same_layout(const Tensor& a, const Tensor& b) {
  const bool same_strides = a.strides() == b.strides() || (a.is_contiguous() && b.is_contiguous());
  return a.dtype() == b.dtype() && a.is_conj() == b.is_conj() && a.is_neg() == b.is_neg() && same_strides;
}

Tensor with_flags_of(const Tensor& model, Tensor tensor) {
  tensor._set_conj(model.is_conj());
  tensor._set_neg(model.is_neg());
  return tensor;
}

/// A CPU tensor with the same layout, gaps and all.
Tensor host_twin(const Tensor& tensor) {
  return with_flags_of(
      tensor, at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options().device(at::kCPU)));
}

Tensor dense_twin(const Tensor& tensor) {
  return with_flags_of(tensor, at::empty(tensor.sizes(), tensor.options()));
}

/// A tensor of any dtype as integers, with a last dimension for the parts of an element.
View bits_of(const Tensor& tensor) {
  constexpr DType kBySize[] = {DType::U8, DType::I16, DType::I32, DType::I64};
  const DType part = kBySize[std::min(std::countr_zero(tensor.itemsize()), 3)];
  const int64_t parts = tensor.element_size() / size_of(part);
  const auto [storage, offset] = place_of(tensor);
  View view{storage, part, offset / size_of(part), {}, {}};
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    view.shape.push_back(tensor.size(dim));
    view.strides.push_back(tensor.stride(dim) * parts);
  }
  view.shape.push_back(parts);
  view.strides.push_back(1);
  return view;
}

void copy_bits(const Tensor& destination, const Tensor& source) {
  ops::copy(stream_of(destination), bits_of(destination), bits_of(source));
}

/// Whether a kernel should close the gaps in `tensor` before a transfer, and can.
bool needs_packing(const Tensor& tensor) {
  return !tensor.is_non_overlapping_and_dense() && tensor.dim() < Dims::kCapacity;
}

void download_span(const Tensor& host, const Tensor& source) {
  // This separates it from its lazy clones.
  host.mutable_data_ptr();
  const auto [storage, offset] = place_of(source);
  stream_of(source).download(storage, offset, host_span(host));
}

void download(const Tensor& destination, const Tensor& source) {
  if (needs_packing(source)) {
    const Tensor packed = dense_twin(source);
    copy_bits(packed, source);
    download(destination, packed);
  } else if (same_layout(destination, source) && source.is_non_overlapping_and_dense()) {
    download_span(destination, source);
  } else {
    const Tensor host = host_twin(source);
    download_span(host, source);
    destination.copy_(host);
  }
}

void upload(const Tensor& destination, const Tensor& source) {
  if (needs_packing(destination)) {
    const Tensor packed = dense_twin(destination);
    upload(packed, source);
    copy_bits(destination, packed);
    return;
  }
  const bool has_gaps = !destination.is_non_overlapping_and_dense();
  Tensor host = source;
  if (has_gaps || !same_layout(destination, source) || source._is_zerotensor()) {
    host = host_twin(destination);
    if (has_gaps) download_span(host, destination);
    host.copy_(source);
  }
  const auto [storage, offset] = place_of(destination);
  stream_of(destination).upload(host_span(host), storage, offset);
}

void copy_through_host(const Tensor& destination, const Tensor& source) {
  const Tensor host = at::empty_like(source, source.options().device(at::kCPU));
  download(host, source);
  upload(destination, host);
}

std::optional<ops::Float8> float8_of(const Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kFloat8_e4m3fn: return ops::Float8::E4M3;
    case at::kFloat8_e5m2: return ops::Float8::E5M2;
    case at::kFloat8_e4m3fnuz: return ops::Float8::E4M3UnsignedZero;
    case at::kFloat8_e5m2fnuz: return ops::Float8::E5M2UnsignedZero;
    case at::kFloat8_e8m0fnu: return ops::Float8::E8M0;
    default: return std::nullopt;
  }
}

/// Does nothing unless their dtypes differ, and one is a float8.
bool converts_float8(const Tensor& destination, const Tensor& source) {
  const auto [to, from] = std::pair(float8_of(destination), float8_of(source));
  if (to == from) return false;
  // PyTorch's releases differ in this.
  const bool saturates =
      to == ops::Float8::E4M3 && !std::isnan(static_cast<float>(at::Float8_e4m3fn(1000.0F)));
  const View out = to ? bits_of(destination).select(destination.dim(), 0) : view_of(destination);
  const View in = from ? bits_of(source).select(source.dim(), 0) : view_of(source);
  ops::map(stream_of(destination), "copy", out, [&](Expression& at) {
    const Value number = from ? ops::from_float8(at.read(in), *from) : at.read(in);
    return to ? ops::to_float8(number, *to, saturates) : number;
  });
  return true;
}

void copy_with_signs(const Tensor& destination, const Tensor& source) {
  const View out = stored_view_of(destination);
  ops::map(stream_of(destination), "copy", out, [&](Expression& at) {
    Value value = at.read(stored_view_of(source));
    if (destination.is_conj() != source.is_conj()) value = conj(value);
    return destination.is_neg() != source.is_neg() ? -value : value;
  });
}

void copy_on_device(const Tensor& destination, const Tensor& source) {
  at::assert_no_partial_overlap(destination, source);
  const bool same_flags =
      destination.is_conj() == source.is_conj() && destination.is_neg() == source.is_neg();
  try {
    if (!same_flags) {
      copy_with_signs(destination, source);
    } else if (!converts_float8(destination, source)) {
      ops::copy(stream_of(destination), stored_view_of(destination), stored_view_of(source));
    }
  } catch (const Unsupported& reason) {
    if (same_flags && destination.dtype() == source.dtype() && destination.dim() < Dims::kCapacity) {
      copy_bits(destination, source);
    } else {
      note_fallback("aten::copy_", reason.what());
      copy_through_host(destination, source);
    }
  }
}

Tensor copy_from(const Tensor& from, const Tensor& destination, bool /*non_blocking*/) {
  at::assert_no_internal_overlap(destination);
  const Tensor source = from.sizes() == destination.sizes() ? from : from.expand(destination.sizes());
  if (destination.numel() == 0) return destination;
  with_torch_errors([&] {
    if (source.is_cpu()) {
      upload(destination, source);
    } else if (destination.is_cpu()) {
      download(destination, source);
    } else if (source.device() == destination.device()) {
      copy_on_device(destination, source);
    } else if (source.is_privateuseone() && destination.is_privateuseone()) {
      copy_through_host(destination, source);
    } else {
      destination.copy_(source.cpu());
    }
  });
  return destination;
}

/// How the CPU fallback takes its arguments. They keep their strides, because a forward pass such as `det`'s
/// and its backward pass on the device must agree on which are contiguous.
std::vector<Tensor> to_cpu(at::TensorList tensors) {
  std::vector<Tensor> copies;
  for (const Tensor& tensor : tensors) {
    const bool has_gaps =
        tensor.is_privateuseone() && tensor.numel() > 0 && !tensor.is_non_overlapping_and_dense();
    copies.push_back(has_gaps ? host_twin(tensor) : tensor.cpu());
    if (has_gaps) with_torch_errors([&] { download_span(copies.back(), tensor); });
  }
  return copies;
}

/// How the CPU fallback returns an `out=` result.
Tensor copy_from_and_resize(const Tensor& source, const Tensor& destination) {
  if (destination.sizes() != source.sizes()) {
    destination.resize_(source.sizes());
    destination.as_strided_(source.sizes(), at::infer_dense_strides(source.sizes(), source.strides()));
  }
  return destination.copy_(source);
}

at::Scalar read_scalar(const Tensor& self) {
  TORCH_CHECK(self.numel() > 0, "_local_scalar_dense: expected a tensor with an element");
  return self.as_strided({}, {}).cpu().item();
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_copy_from", copy_from);
  library.impl("_to_cpu", to_cpu);
  library.impl("_copy_from_and_resize", copy_from_and_resize);
  library.impl("_local_scalar_dense", read_scalar);
}

// Otherwise PyTorch would resolve these flags first, by a copy, and so call `_copy_from` for ever.
TORCH_LIBRARY_IMPL(aten, Conjugate, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
  library.impl("_copy_from_and_resize", torch::CppFunction::makeFallthrough());
}
TORCH_LIBRARY_IMPL(aten, Negative, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
  library.impl("_copy_from_and_resize", torch::CppFunction::makeFallthrough());
}

}  // namespace pumice::pytorch
