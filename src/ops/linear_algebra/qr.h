#pragma once

#include "ops/linear_algebra/matrices.h"

namespace pumice::ops::linalg {

/// `Q`, as a product of Householder's reflectors `1 - factor v v*`. Each `v` is 1 on the diagonal of
/// `packed`, and has the rest of its column below that. There is one for each factor.
struct Reflectors {
  View packed;
  View factors;
};

/// `a = Q R`. The triangle `R` is the rest of `out.packed`, and its diagonal is real.
void qr(Stream& stream, const Reflectors& out, const View& a);
/// Likewise, as new tensors.
Reflectors qr(Stream& stream, const View& a);

/// `out = Q b`, or `Q* b`. The batches broadcast to that of `out`.
void reflect(Stream& stream, const View& out, const Reflectors& q, const View& b, bool is_adjoint = false);

/// Sets `out` to the first columns of `Q`, of which it has no fewer than there are reflectors.
void expand_reflectors(Stream& stream, const View& out, const Reflectors& q);

}  // namespace pumice::ops::linalg
