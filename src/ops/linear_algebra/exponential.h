#pragma once

#include "ops/linear_algebra/matrices.h"

namespace pumice::ops::linalg {

/// The 16-bit floats are computed in float32. A matrix that is not finite gives NaN.
///
/// The number of products depends on a matrix's norm. So for one that is larger than a leaf, this waits for
/// the device.
void matrix_exp(Stream& stream, const View& out, const View& a);

}  // namespace pumice::ops::linalg
