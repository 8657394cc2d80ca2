#pragma once

#include "ops/correlation.h"

/// Winograd's F(2×2, 3×3), after Lavin and Gray (2015): 16 multiplications for a 2×2 tile of the output,
/// rather than 36. Larger tiles save more, but lose accuracy.
namespace pumice::ops {

bool has_winograd_form(const Correlation& correlation);
/// Whether it was measured to be faster on devices of this kind. Elsewhere, only tuning chooses it.
bool prefers_winograd(const Correlation& correlation, const backend::Capabilities& device);

void correlate_by_winograd(Stream& stream, const Correlation& correlation, const std::optional<View>& bias);

}  // namespace pumice::ops
