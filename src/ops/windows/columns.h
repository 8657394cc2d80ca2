#pragma once

#include "ops/windows/sliding.h"

namespace pumice::ops {

/// The transpose of a SlidingView: each element of `out` becomes the sum of the taps that lie on it.
/// `windows` has the shape of that view.
void overlap_windows(Stream& stream, std::string_view name, const Sliding& sliding, const View& out,
                     const View& windows);

/// Columns (..., channel × tap, position) as the windows of images (..., channel, `sizes`), which have
/// `end_padding` after them. Throws InvalidArgument if they do not fit.
View windows_of_columns(View columns, const Dims& sizes, const Dims& taps, const Sliding& sliding,
                        const Dims& end_padding);

}  // namespace pumice::ops
