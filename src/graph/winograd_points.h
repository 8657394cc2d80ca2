#pragma once

namespace pumice::graph {

/// Winograd's F(4×4, 3×3) is taken at 0, ± each of these, and infinity. Points whose product is near 1 lose
/// far less than the usual 1 and 2.
inline constexpr double kNearWinogradPoint = 0.625;
inline constexpr double kFarWinogradPoint = 1.5;

}  // namespace pumice::graph
