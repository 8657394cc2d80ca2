#include "tile/affine.h"

#include <cmath>

#include "base/check.h"

namespace pumice::tile {
namespace {

/// Leaves room for a few unchecked additions.
void require_small(double value) { require(std::abs(value) < 0x1p60, "the indices here pass 2^60"); }

/// Each pass may let another constraint bite, but some systems would creep for ever.
constexpr int kTighteningPasses = 4;

bool tighten_by(std::vector<Range>& box, const Constraint& constraint) {
  const Range whole = constraint.value.range_over(box);
  if (whole.high < 0 || whole.low >= constraint.extent) return false;
  for (size_t variable = 0; variable < box.size(); ++variable) {
    const int64_t weight = constraint.value.weight(variable);
    if (weight == 0) continue;
    // How far the variable may move from the end at which the value is least, and from the other.
    const int64_t from_least = (constraint.extent - 1 - whole.low) / std::abs(weight);
    const int64_t from_most = whole.high / std::abs(weight);
    const auto [low, high] = box[variable];
    box[variable] = {std::max(low, high - (weight > 0 ? from_most : from_least)),
                     std::min(high, low + (weight > 0 ? from_least : from_most))};
    if (box[variable].size() <= 0) return false;
  }
  return true;
}

}  // namespace

int64_t checked_sum(int64_t a, int64_t b) {
  require_small(static_cast<double>(a) + static_cast<double>(b));
  return a + b;
}

int64_t checked_product(int64_t a, int64_t b) {
  require_small(static_cast<double>(a) * static_cast<double>(b));
  return a * b;
}

int64_t floor_quotient(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor != 0 && (value < 0) != (divisor < 0) ? 1 : 0);
}

std::vector<Range> box_of(const Dims& sizes) {
  std::vector<Range> box;
  for (const int64_t size : sizes) box.push_back({0, size - 1});
  return box;
}

Affine Affine::variable(size_t number) {
  Affine result{std::vector<int64_t>(number + 1)};
  result.weights[number] = 1;
  return result;
}

std::vector<size_t> Affine::variables() const {
  std::vector<size_t> found;
  for (size_t variable = 0; variable < weights.size(); ++variable) {
    if (weights[variable] != 0) found.push_back(variable);
  }
  return found;
}

Affine& Affine::add(const Affine& other, int64_t factor) {
  weights.resize(std::max(weights.size(), other.weights.size()));
  for (size_t variable = 0; variable < other.weights.size(); ++variable) {
    weights[variable] = checked_sum(weights[variable], checked_product(other.weights[variable], factor));
  }
  offset = checked_sum(offset, checked_product(other.offset, factor));
  return *this;
}

Affine Affine::substitute(std::span<const Affine> values) const {
  Affine result{.offset = offset};
  for (size_t variable = 0; variable < weights.size(); ++variable) {
    if (weights[variable] != 0) result.add(values[variable], weights[variable]);
  }
  return result;
}

Range Affine::range_over(std::span<const Range> box) const {
  Range range{offset, offset};
  for (size_t variable = 0; variable < box.size(); ++variable) {
    const int64_t first = checked_product(weight(variable), box[variable].low);
    const int64_t last = checked_product(weight(variable), box[variable].high);
    range = {checked_sum(range.low, std::min(first, last)), checked_sum(range.high, std::max(first, last))};
  }
  return range;
}

bool Affine::operator==(const Affine& other) const {
  for (size_t variable = 0; variable < std::max(weights.size(), other.weights.size()); ++variable) {
    if (weight(variable) != other.weight(variable)) return false;
  }
  return offset == other.offset;
}

bool Constraint::holds_throughout(std::span<const Range> box) const {
  const Range range = value.range_over(box);
  return range.low >= 0 && range.high < extent;
}

bool tighten(std::vector<Range>& box, std::span<const Constraint> constraints) {
  for (int pass = 0; pass < kTighteningPasses; ++pass) {
    const std::vector<Range> before = box;
    for (const Constraint& constraint : constraints) {
      const std::span<const int64_t> weights = constraint.value.weights;
      const auto beyond = weights.subspan(std::min(box.size(), weights.size()));
      const bool is_within = std::ranges::all_of(beyond, [](int64_t weight) { return weight == 0; });
      if (is_within && !tighten_by(box, constraint)) return false;
    }
    if (box == before) break;
  }
  return true;
}

}  // namespace pumice::tile
