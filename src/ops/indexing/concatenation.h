#pragma once

#include <span>

#include "ops/map.h"

namespace pumice::ops {

/// Joins `parts` along `dim`, and converts them. A tensor that is joined to a little more time after time, as
/// a decoder's cache is, grows in place.
void concatenate(Stream& stream, const View& out, std::span<const View> parts, int dim);

}  // namespace pumice::ops
