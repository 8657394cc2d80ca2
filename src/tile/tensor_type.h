#pragma once

#include <optional>

#include "base/dims.h"
#include "base/dtype.h"

namespace pumice::tile {

struct TensorType {
  DType dtype = DType::F32;
  Dims shape;
  /// Set for an input that is an integer on the host. Such a one can be a size.
  std::optional<int64_t> constant;
};

}  // namespace pumice::tile
