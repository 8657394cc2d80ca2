#include "ops/windows/winograd_transforms.h"

#include <cmath>

#include "graph/winograd_points.h"

namespace pumice::ops {
namespace {

using Numbers = std::vector<double>;

/// Infinity follows these.
Numbers finite_points(int side) {
  if (side == 2) return {0, 1, -1};
  return {0, graph::kNearWinogradPoint, -graph::kNearWinogradPoint, graph::kFarWinogradPoint,
          -graph::kFarWinogradPoint};
}

Numbers without(Numbers points, double point) {
  std::erase(points, point);
  return points;
}

/// The first `count` coefficients of the polynomial that has just these roots.
Numbers polynomial_with(const Numbers& roots, int count) {
  Numbers coefficients(count);
  coefficients.front() = 1;
  for (const double root : roots) {
    for (int power = count - 1; power >= 0; --power)
      coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - root * coefficients[power];
  }
  return coefficients;
}

}  // namespace

WinogradTransform WinogradTransform::pixels_to_points(int side) {
  const Numbers points = finite_points(side);
  WinogradTransform transform;
  for (const double point : points)
    transform.rows_.push_back(polynomial_with(without(points, point), side + 2));
  transform.rows_.push_back(polynomial_with(points, side + 2));
  return transform;
}

WinogradTransform WinogradTransform::taps_to_points(int side) {
  const Numbers points = finite_points(side);
  WinogradTransform transform;
  for (const double point : points) {
    double scale = 1;
    for (const double other : without(points, point)) scale /= point - other;
    transform.rows_.push_back({scale, scale * point, scale * point * point});
  }
  transform.rows_.push_back({0, 0, 1});
  return transform;
}

WinogradTransform WinogradTransform::points_to_outputs(int side) {
  WinogradTransform transform;
  for (int power = 0; power < side; ++power) {
    Numbers& row = transform.rows_.emplace_back();
    for (const double point : finite_points(side)) row.push_back(std::pow(point, power));
    row.push_back(power == side - 1 ? 1 : 0);
  }
  return transform;
}

std::vector<Value> WinogradTransform::apply_to_line(const std::vector<Value>& line) const {
  std::vector<Value> results;
  for (const Numbers& weights : rows_) {
    std::optional<Value> sum;
    for (size_t place = 0; place < line.size(); ++place) {
      const double weight = weights[place];
      if (weight == 0) continue;
      // Opposite points then have the same products, which a compiler makes once.
      const Value term = std::abs(weight) == 1 ? line[place] : line[place] * std::abs(weight);
      if (weight > 0) sum = sum ? *sum + term : term;
      if (weight < 0) sum = sum ? *sum - term : -term;
    }
    results.push_back(sum.value_or(0));
  }
  return results;
}

void WinogradTransform::apply(const std::function<Value(int, int)>& element,
                              const std::function<void(int, int, Value)>& take) const {
  const auto given = static_cast<int>(rows_.front().size());
  const auto made = static_cast<int>(rows_.size());
  std::vector<std::vector<Value>> columns(made);
  for (int y = 0; y < given; ++y) {
    std::vector<Value> row;
    row.reserve(given);
    for (int x = 0; x < given; ++x) row.push_back(element(y, x));
    row = apply_to_line(row);
    for (int x = 0; x < made; ++x) columns[x].push_back(row[x]);
  }
  for (int x = 0; x < made; ++x) {
    const std::vector<Value> column = apply_to_line(columns[x]);
    for (int y = 0; y < made; ++y) take(y, x, column[y]);
  }
}

}  // namespace pumice::ops
