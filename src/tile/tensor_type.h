#pragma once

#include "base/dims.h"
#include "base/dtype.h"

namespace pumice::tile {

struct TensorType {
  DType dtype = DType::F32;
  Dims shape;
};

}  // namespace pumice::tile
