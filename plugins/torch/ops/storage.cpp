// Making tensors, and changing which memory they view. None of this computes anything.

#include "device/storage.h"

#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>

#include "bridge.h"

namespace pumice::pytorch {
namespace {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

void check_options(std::optional<at::Layout> layout, std::optional<bool> pin_memory) {
  TORCH_CHECK(layout.value_or(at::kStrided) == at::kStrided, "expected the strided layout");
  TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
}

Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout> layout,
             std::optional<at::Device> device, std::optional<bool> pin_memory,
             std::optional<at::MemoryFormat> format) {
  check_options(layout, pin_memory);
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_generic(sizes, device_allocator(), kKeys, c10::dtype_or_default(dtype), format);
}

Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                     std::optional<at::Layout> layout, std::optional<at::Device> device,
                     std::optional<bool> pin_memory) {
  check_options(layout, pin_memory);
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(sizes, strides, device_allocator(), kKeys,
                                           c10::dtype_or_default(dtype));
}

/// Gives `self` this geometry, growing its storage if need be.
void restride(const Tensor& self, at::IntArrayRef sizes, at::IntArrayRef strides, int64_t offset) {
  const size_t needed = at::detail::computeStorageNbytes(sizes, strides, self.itemsize(), offset);
  if (needed > self.storage().nbytes()) resize_storage(self.storage(), needed);
  self.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, offset);
}

const Tensor& resize(const Tensor& self, at::IntArrayRef sizes, std::optional<at::MemoryFormat> format) {
  at::detail::check_size_nonnegative(sizes);
  TORCH_CHECK(format != at::MemoryFormat::Preserve, "resize_ has no memory format to preserve");
  if (self.sizes() != sizes) restride(self, sizes, c10::contiguous_strides(sizes), self.storage_offset());
  if (format) self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  return self;  // NOLINT(bugprone-return-const-ref-from-parameter): the schema says so
}

Tensor& set_storage(Tensor& self, at::Storage source, int64_t offset, at::IntArrayRef sizes,
                    at::IntArrayRef strides) {
  at::native::checkSetStorage(self, std::move(source), offset, sizes, strides,
                              /*check_offset_in_bounds=*/false);
  restride(self, sizes, strides.empty() ? at::IntArrayRef(c10::contiguous_strides(sizes)) : strides, offset);
  return self;
}

Tensor& set_empty(Tensor& self) { return self.set_(at::empty({0}, self.options())); }

/// Copies at once. Copy-on-write would make its copy later, on whichever device was current by then.
Tensor lazy_clone(const Tensor& self) {
  const c10::DeviceGuard guard(self.device());
  const size_t bytes = self.storage().nbytes();
  const c10::Storage copy({}, bytes, device_allocator()->clone(self.storage().data(), bytes),
                          device_allocator(), /*resizable=*/true);
  return at::empty({0}, self.options()).set_(copy, self.storage_offset(), self.sizes(), self.strides());
}

Tensor as_strided(const Tensor& self, at::IntArrayRef sizes, at::IntArrayRef strides,
                  std::optional<int64_t> offset) {
  return at::native::as_strided_tensorimpl(self, sizes, strides, offset);
}

/// Memory is reused in the order of the device's one queue, so there is nothing to record.
void record_stream(Tensor& /*self*/, at::Stream /*stream*/) {}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("resize_", resize);
  library.impl("set_", set_empty);
  library.impl("set_.source_Storage", at::native::set_);
  library.impl("set_.source_Storage_storage_offset", set_storage);
  library.impl("set_.source_Tensor", at::native::set_tensor_);
  library.impl("_lazy_clone", lazy_clone);
  library.impl("is_set_to", at::native::is_set_to);
  library.impl("record_stream", record_stream);

  library.impl("as_strided", as_strided);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("unfold", at::native::unfold);
  library.impl("view_as_real", at::native::view_as_real);
  library.impl("view_as_complex", at::native::view_as_complex);
}

}  // namespace pumice::pytorch
