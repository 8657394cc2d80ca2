#pragma once

#include <ATen/core/TensorBase.h>

#include "runtime/addresses.h"

namespace pumice::pytorch {

/// Allocates on the current device.
c10::Allocator* device_allocator();

/// Where the first element of `tensor` is.
runtime::Place place_of(const at::TensorBase& tensor);

/// Keeps the contents that still fit.
void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace pumice::pytorch
