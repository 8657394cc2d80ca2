#pragma once

#include <functional>
#include <vector>

#include "ops/map.h"

namespace pumice::ops {

/// One of the three linear maps of F(side × side, 3×3), whose `side` is 2 or 4. They follow from the points
/// at which Toom and Cook's method takes a product of polynomials.
class WinogradTransform {
 public:
  static WinogradTransform pixels_to_points(int side);
  static WinogradTransform taps_to_points(int side);
  static WinogradTransform points_to_outputs(int side);

  /// Applies it along both axes of the square that `element(y, x)` gives, and hands on each result.
  void apply(const std::function<Value(int y, int x)>& element,
             const std::function<void(int y, int x, Value result)>& take) const;

 private:
  std::vector<Value> apply_to_line(const std::vector<Value>& line) const;

  /// The weights of each result.
  std::vector<std::vector<double>> rows_;
};

}  // namespace pumice::ops
