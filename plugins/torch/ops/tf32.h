#pragma once

// PyTorch's TF32 switches, which are those of its CUDA back end.

#include "bridge.h"
#include "ops/products/precision.h"

namespace pumice::pytorch {

inline bool allows_tf32(at::Float32Op op) {
  return at::globalContext().float32Precision(at::Float32Backend::CUDA, op) == at::Float32Precision::TF32;
}

inline ops::Precision product_precision() {
  return allows_tf32(at::Float32Op::MATMUL) ? ops::Precision::Tf32 : ops::Precision::Full;
}

/// The convolutions' switch is on from the start, so alone it does not show that the user wants TF32.
inline ops::Precision convolution_precision() {
  if (!allows_tf32(at::Float32Op::CONV)) return ops::Precision::Full;
  return allows_tf32(at::Float32Op::MATMUL) ? ops::Precision::Tf32 : ops::Precision::AsSet;
}

}  // namespace pumice::pytorch
