#pragma once

#include "ops/reductions/reduction.h"

namespace pumice::ops {

/// The least and the greatest along `dims`, in one pass. The outputs are shaped as for `fold`.
void find_range(Stream& stream, const View& least, const View& greatest, const View& input, const Dims& dims);

}  // namespace pumice::ops
