#pragma once

// What every kernel of the Fourier family is built from.

#include <array>
#include <complex>
#include <cstdint>
#include <functional>
#include <numbers>
#include <numeric>
#include <vector>

namespace pumice::graph {

/// The lengths that a kernel transforms in registers, in the order in which it prefers them.
inline constexpr std::array<int, 8> kRadices{8, 4, 2, 3, 5, 7, 11, 13};

/// One for each pass over a row of `points`, from 1. They leave out any larger prime factor.
inline std::vector<int> radices_of(int64_t points) {
  std::vector<int> radices;
  for (const int radix : kRadices) {
    for (; points % radix == 0; points /= radix) radices.push_back(radix);
  }
  return radices;
}

inline bool has_only_small_factors(int64_t points) {
  const std::vector<int> radices = radices_of(points);
  return std::accumulate(radices.begin(), radices.end(), int64_t{1}, std::multiplies()) == points;
}

/// exp(-2πi power / order), for a power from 0 up to the order.
inline std::complex<double> root_of_unity(int64_t power, int64_t order) {
  // Whole quarters of a turn are taken off in integers, so that they are exact.
  const int64_t quarters = (8 * power + order) / (2 * order);
  const long double angle = std::numbers::pi_v<long double> * (4 * power - quarters * order) / (2 * order);
  std::complex<double> root = std::polar(1.0, static_cast<double>(-angle));
  for (int64_t turn = 0; turn < quarters; ++turn) root = {root.imag(), -root.real()};
  return root;
}

}  // namespace pumice::graph
