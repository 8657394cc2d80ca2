#pragma once

#include "ops/map.h"

namespace pumice::ops {

/// A product for each group, as in a mixture of experts. `ends` is a vector of int32, and says where each
/// group ends along the dimension that is shared out. The host never reads it. The shapes are one of:
///
///   (m, k) times (group, k, n) gives (m, n), with the rows shared out
///   (group, m, k) times (k, n) gives (m, n), with the columns shared out
///   (m, k) times (k, n) gives (group, m, n), with k shared out
///
/// Rows or columns past the last group are not written.
void grouped_matmul(Stream& stream, const View& out, const View& a, const View& b, const View& ends);

}  // namespace pumice::ops
