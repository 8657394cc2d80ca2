#include "tile/loops.h"

#include <cmath>
#include <optional>

#include "base/check.h"

namespace pumice::tile {
namespace {

constexpr int kMostPointsBits = 50;

/// Brings the constraints to a triangular form, as for Hermite's normal form, by changes of variables that
/// map the integers one to one onto themselves. Each step takes a constraint, leaves it with a single
/// variable that has no bounds yet, and reads that variable's bounds off it. Bounded variables come first.
///
/// Any order of steps is correct. The order only decides how many wasted points the box holds.
class Solver {
 public:
  Solver(size_t indices, std::vector<Constraint> constraints)
      : rows_(std::move(constraints)), count_(indices) {
    for (size_t index = 0; index < indices; ++index) indices_.push_back(Affine::variable(index));
    for_each_form([&](Affine& form) { form.weights.resize(count_); });
    is_empty_ = std::ranges::any_of(rows_, [](const Constraint& row) { return row.extent <= 0; });
  }

  Loops solve(size_t output_rank) {
    // Equations first: each takes a variable away.
    for (Constraint& row : rows_) {
      if (row.extent == 1) bound_by(row, Role::Aggregated);
    }
    for (size_t dim = 0; dim < output_rank; ++dim) bound_by(rows_[dim], Role::Kept);
    while (Constraint* const row = narrowest_row()) bound_by(*row, Role::Aggregated);
    for (size_t index = 0; index < indices_.size(); ++index) {
      if (step_of(indices_[index]) != 0) throw UnboundedIndex(index);
    }
    settle();
    return is_empty_ ? Loops{.is_empty = true} : finish();
  }

 private:
  enum class Role : uint8_t { Kept, Aggregated };

  template <class Change>
  void for_each_form(Change change) {
    for (Constraint& row : rows_) change(row.value);
    for (Affine& index : indices_) change(index);
  }

  /// The least that the unbounded variables can move `form` by. Zero if it has none.
  int64_t step_of(const Affine& form) const {
    int64_t step = 0;
    for (size_t variable = box_.size(); variable < count_; ++variable)
      step = std::gcd(step, form.weights[variable]);
    return step;
  }

  /// The one that would give the shortest loop. So a convolution loops over its taps, and not over its image.
  Constraint* narrowest_row() {
    Constraint* narrowest = nullptr;
    double shortest = INFINITY;
    for (Constraint& row : rows_) {
      const auto step = static_cast<double>(step_of(row.value));
      if (step == 0) continue;
      const double length = static_cast<double>(row.extent) / step + (step > 1 ? 0.5 : 0);
      if (length >= shortest) continue;
      narrowest = &row;
      shortest = length;
    }
    return narrowest;
  }

  void bound_by(const Constraint& row, Role role) {
    const int64_t step = step_of(row.value);
    if (step == 0) return;
    isolate(row.value);
    for (size_t variable = 0; variable < box_.size(); ++variable)
      split_into_phases(variable, row.value, step);
    for (size_t variable = 0; variable < box_.size(); ++variable) {
      subtract(variable, box_.size(), floor_quotient(row.value.weights[variable], step));
    }
    const Range rest = row.value.range_over(box_);
    box_.push_back({ceil_quotient(-rest.high, step), floor_quotient(row.extent - 1 - rest.low, step)});
    roles_.push_back(role);
    is_empty_ = is_empty_ || box_.back().size() <= 0;
    settle();
  }

  /// Euclid's algorithm, until the first unbounded variable is the only one in `form`, with a positive
  /// weight.
  void isolate(const Affine& form) {
    const size_t first = box_.size();
    for (size_t other = first + 1; other < count_; ++other) {
      while (form.weights[other] != 0) {
        subtract(first, other, form.weights[first] / form.weights[other]);
        for_each_form([&](Affine& each) { std::swap(each.weights[first], each.weights[other]); });
      }
    }
    if (form.weights[first] < 0) for_each_form([&](Affine& each) { each.weights[first] *= -1; });
  }

  /// Takes a multiple of one variable's weights from another's. That redefines only `source`.
  void subtract(size_t target, size_t source, int64_t factor) {
    for_each_form([&](Affine& form) {
      form.weights[target] =
          checked_sum(form.weights[target], checked_product(form.weights[source], -factor));
    });
  }

  /// In `u + 2t`, the bounds of `t` slide with `u`, and a box around them is mostly waste. With `u` written
  /// as `2v + phase`, the next variable can absorb `v`. A strided convolution's gradient is the usual case.
  void split_into_phases(size_t variable, const Affine& form, int64_t step) {
    const int64_t weight = form.weights[variable];
    const int64_t period = step / std::gcd(step, weight);
    if (period == 1 || box_[variable].size() <= period || count_ >= Dims::kCapacity) return;
    // Where it can, the first phase starts on a multiple of the step.
    const int64_t lead =
        (weight - 1) % step == 0 ? form.offset - floor_quotient(form.offset, step) * step : 0;
    const auto after = static_cast<ptrdiff_t>(variable + 1);
    for_each_form([&](Affine& each) {
      const int64_t own = each.weights[variable];
      each.offset = checked_sum(each.offset, checked_product(own, -lead));
      each.weights[variable] = checked_product(own, period);
      each.weights.insert(each.weights.begin() + after, own);
    });
    box_[variable].high = (box_[variable].high + lead) / period;
    box_.insert(box_.begin() + after, {0, period - 1});
    roles_.insert(roles_.begin() + after, Role{roles_[variable]});
    ++count_;
  }

  /// Tightens the box, starts each variable from zero, and drops those that have one value.
  void settle() {
    is_empty_ = is_empty_ || !tighten(box_, rows_);
    for (size_t variable = box_.size(); variable-- > 0;) {
      // With no solution, the steps go on only to look for an unbounded index.
      const Range range = is_empty_ ? Range{} : box_[variable];
      const auto position = static_cast<ptrdiff_t>(variable);
      for_each_form([&](Affine& form) {
        form.offset = checked_sum(form.offset, checked_product(form.weights[variable], range.low));
        if (range.size() == 1) form.weights.erase(form.weights.begin() + position);
      });
      box_[variable] = {0, range.size() - 1};
      if (range.size() > 1) continue;
      box_.erase(box_.begin() + position);
      roles_.erase(roles_.begin() + position);
      --count_;
    }
  }

  Loops finish() {
    require(box_.size() <= Dims::kCapacity, "this needs {} nested loops, and the limit is {}", box_.size(),
            Dims::kCapacity);
    Loops loops{.kept = static_cast<int>(std::ranges::count(roles_, Role::Kept)),
                .indices = std::move(indices_)};
    double points = 1;
    for (const Range& range : box_) {
      loops.sizes.push_back(range.size());
      points *= static_cast<double>(range.size());
    }
    require(std::log2(points) <= kMostPointsBits, "this has about {:.0e} terms, and the limit is 2^{}",
            points, kMostPointsBits);
    return loops;
  }

  std::vector<Constraint> rows_;
  std::vector<Affine> indices_;
  size_t count_;
  std::vector<Range> box_;
  std::vector<Role> roles_;
  bool is_empty_ = false;
};

}  // namespace

Loops solve(size_t indices, std::vector<Constraint> constraints, size_t output_rank) {
  return Solver(indices, std::move(constraints)).solve(output_rank);
}

}  // namespace pumice::tile
