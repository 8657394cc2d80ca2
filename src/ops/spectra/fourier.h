#pragma once

#include "ops/map.h"

namespace pumice::ops {

/// A discrete Fourier transform along one dimension or more.
struct Transform {
  std::string_view name;
  Dims dims;
  /// Whether the exponents are positive.
  bool inverse = false;
  double scale = 1;
};

/// Takes any lengths. It computes in the arithmetic type of `out`, which is real or complex.
///
/// A real tensor's spectrum mirrors itself, so along the last of `dims` its first n / 2 + 1 bins say all. If
/// `input` is real, `out` may have just those. If `out` is real, only those of `input` are read.
void fourier_transform(Stream& stream, const Transform& transform, const View& out, const View& input);

}  // namespace pumice::ops
