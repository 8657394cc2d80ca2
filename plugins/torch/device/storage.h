#pragma once

#include <c10/core/Storage.h>

#include "graph/view.h"

namespace pumice::pytorch {

/// Allocates on the current device.
c10::Allocator* device_allocator();

const graph::StorageRef& storage_of(const c10::Storage& storage);

/// Keeps the contents that still fit.
void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace pumice::pytorch
