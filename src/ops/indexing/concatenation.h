#pragma once

#include <span>

#include "ops/map.h"

namespace pumice::ops {

/// Throws InvalidArgument unless `parts` differ only along `dim`.
Dims joined_shape(std::span<const View> parts, int dim);

/// Joins `parts` along `dim`, and converts them. A tensor that is joined to a little more time after time, as
/// a decoder's cache is, grows in place.
void concatenate(Stream& stream, const View& out, std::span<const View> parts, int dim);

}  // namespace pumice::ops
