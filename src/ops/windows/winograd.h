#pragma once

#include "ops/windows/correlation.h"

/// Winograd's method, after Lavin and Gray (2015), as Maps around a product. A tile of the output whose
/// `side` is 2 takes 16 multiplications rather than 36, and one of 4 takes 36 rather than 144, but rounds
/// worse.
namespace pumice::ops {

bool has_winograd_form(const Correlation& correlation);
/// In the multiply-adds of a product that take as long.
int64_t winograd_cost(const Correlation& correlation, int side, const backend::MappedWinograd& device);

void correlate_by_winograd(Stream& stream, const Correlation& correlation, int side,
                           const std::optional<View>& bias);

}  // namespace pumice::ops
