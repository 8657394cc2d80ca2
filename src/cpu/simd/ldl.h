// Bunch and Kaufman's method. It branches on the elements, so it takes one matrix at a time.

#if defined(PUMICE_CPU_SIMD_LDL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PUMICE_CPU_SIMD_LDL_H
#undef PUMICE_CPU_SIMD_LDL_H
#else
#define PUMICE_CPU_SIMD_LDL_H
#endif

#include <algorithm>

#include "cpu/simd/elimination.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {

template <class N>
class SymmetricMatrix {
 public:
  SymmetricMatrix(const Matrices<N>& lower, bool is_hermitian) : a_(lower), is_hermitian_(is_hermitian) {}

  void factor(const Column<N> pivots) const {
    for (int64_t step = 0; step < a_.rows;) {
      const auto [last, other] = choose_block(step);
      exchange(step, last, other);
      for (int64_t row = step; row <= last; ++row) {
        a_[row].set(row, diagonal(row));
        pivots.set(row, N::all(last == step ? other + 1 : -other - 1));
      }
      last == step ? eliminate_one(step) : eliminate_two(step);
      step = last + 1;
    }
  }

 private:
  using T = typename N::Part;

  static HWY_INLINE T size_of(N element) { return hn::GetLane(element.rough_size()); }
  HWY_INLINE N mirrored(N element) const { return is_hermitian_ ? element.conj() : element; }
  HWY_INLINE N diagonal(int64_t row) const { return is_hermitian_ ? N::of(a_[row][row].real) : a_[row][row]; }

  /// Gives the block's last row, and the row that is to take its place.
  std::pair<int64_t, int64_t> choose_block(int64_t step) const {
    constexpr auto kShare = static_cast<T>(graph::Factorization::kPivotShare);
    const T own = size_of(diagonal(step));
    const T below = hn::GetLane(a_[step].largest_size(step + 1));
    if (!(own < kShare * below)) return {step, step};
    const auto peak = static_cast<int64_t>(hn::GetLane(pivot_row(a_[step], step + 1, a_.rows)));
    T across = hn::GetLane(a_[peak].largest_size(peak + 1));
    for (int64_t column = step; column < peak; ++column) across = std::max(across, size_of(a_[column][peak]));
    if (own >= kShare * below * (below / across)) return {step, step};
    return {size_of(diagonal(peak)) >= kShare * across ? step : step + 1, peak};
  }

  /// Both rows and both columns, from `step` on.
  void exchange(int64_t step, int64_t own, int64_t other) const {
    if (own == other) return;
    for (int64_t place = step; place < a_.rows; ++place) {
      if (place == other) continue;
      const int64_t partner = place == own ? other : place;
      const N kept = element(place, own);
      set(place, own, element(partner, other));
      set(partner, other, kept);
    }
    a_[own].set(other, mirrored(a_[own][other]));
  }
  HWY_INLINE N element(int64_t row, int64_t column) const {
    return row >= column ? a_[column][row] : mirrored(a_[row][column]);
  }
  HWY_INLINE void set(int64_t row, int64_t column, N value) const {
    row >= column ? a_[column].set(row, value) : a_[row].set(column, mirrored(value));
  }

  void eliminate_one(int64_t step) const {
    const Matrices<N> a = a_;
    const Column<N> own = a[step];
    const N pivot = N::all(1).where(own[step].is_zero(), own[step]);
    for (int64_t column = step + 1; column < a.columns; ++column) {
      const N multiple = own[column].over(pivot);
      a[column].subtract(column, own, mirrored(multiple));
      own.set(column, multiple);
    }
  }

  /// Such a block is chosen for the size of its other two elements, so this divides by those first.
  void eliminate_two(int64_t step) const {
    const Matrices<N> a = a_;
    const Column<N> first = a[step];
    const Column<N> second = a[step + 1];
    const N cross = first[step + 1];
    const N upper = first[step].over(cross);
    const N lower = second[step + 1].over(mirrored(cross));
    const N determinant = N::all(-1).plus_product(upper, lower);
    for (int64_t column = step + 2; column < a.columns; ++column) {
      const N x = first[column].over(cross);
      const N y = second[column].over(mirrored(cross));
      const N of_first = x.times(lower).minus(y).over(determinant);
      const N of_second = y.times(upper).minus(x).over(determinant);
      a[column].subtract_both(column, first, mirrored(of_first), second, mirrored(of_second));
      first.set(column, of_first);
      second.set(column, of_second);
    }
  }

  Matrices<N> a_;
  bool is_hermitian_;
};

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
