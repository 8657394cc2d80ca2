#pragma once

#include "ops/reductions/reduction.h"

namespace pumice::ops {

/// Running sums or products along `dim`, of elements converted to the output's dtype.
void scan(Stream& stream, std::string_view name, Reducer reducer, const View& out, const View& input,
          int dim);

}  // namespace pumice::ops
