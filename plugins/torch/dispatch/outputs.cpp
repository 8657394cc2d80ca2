#include "dispatch/outputs.h"

#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>

#include "device/guard.h"
#include "device/storage.h"

namespace pumice::pytorch {

Outputs::Outputs(Form form, c10::ArrayRef<c10::IValue> given, size_t count)
    : form_(form), results_(given.begin(), given.end()) {
  while (results_.size() < std::max<size_t>(count, 1)) results_.emplace_back(Tensor());
}

void Outputs::check_dtype(size_t index, at::ScalarType type) const {
  const Tensor& tensor = results_[index].toTensor();
  if (form_ == Form::Functional || tensor.scalar_type() == type) return;
  throw InvalidArgument(c10::str("Expected out tensor to have dtype ", c10::scalarTypeToTypeMeta(type),
                                 ", but got ", tensor.dtype(), " instead"));
}

void Outputs::shape(size_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                    const at::TensorOptions& options) {
  Tensor& tensor = results_[index].toTensor();
  const at::ScalarType type = c10::typeMetaToScalarType(options.dtype());
  if (form_ == Form::Functional) {
    constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);
    tensor =
        strides.empty()
            ? at::detail::empty_generic(sizes, device_allocator(), kKeys, type, options.memory_format_opt())
            : at::detail::empty_strided_generic(sizes, strides, device_allocator(), kKeys, type);
    return;
  }

  check_dtype(index, type);
  if (form_ == Form::InPlace) {
    if (tensor.sizes() != sizes) {
      throw InvalidArgument(c10::str("Bad in-place call: input tensor size ", tensor.sizes(),
                                     " and output tensor size ", sizes, " should match"));
    }
  } else if (at::native::resize_output(tensor, sizes)) {
    if (!strides.empty()) {
      tensor.as_strided_(sizes, strides);
    } else if (const auto format = options.memory_format_opt()) {
      tensor.unsafeGetTensorImpl()->empty_tensor_restride(*format);
    }
  }
  at::assert_no_internal_overlap(tensor);
}

void Outputs::deliver(size_t index, Tensor result) {
  if (form_ == Form::Functional) {
    results_[index] = std::move(result);
  } else if (result.defined()) {
    shape(index, result.sizes(), result.strides(), result.options());
    ops::copy(stream(), view_of(results_[index].toTensor()), view_of(result));
  }
}

Tensor empty_for(at::TensorList operands, at::ScalarType type) {
  const Tensor undefined;
  at::TensorIteratorConfig config;
  config.check_all_same_dtype(false).check_all_same_device(false);
  config.declare_static_dtype_and_device(type, {kDeviceType, current_device()}).add_output(undefined);
  for (const Tensor& operand : operands) config.add_const_input(operand);
  return config.build().output();
}

}  // namespace pumice::pytorch
