// Factorization's methods that take multiples of one column from others.

#if defined(PUMICE_CPU_SIMD_ELIMINATION_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PUMICE_CPU_SIMD_ELIMINATION_H
#undef PUMICE_CPU_SIMD_ELIMINATION_H
#else
#define PUMICE_CPU_SIMD_ELIMINATION_H
#endif

#include <limits>

#include "cpu/simd/columns.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {

template <class N>
void cholesky(const Matrices<N> a) {
  for (int64_t step = 0; step < a.columns; ++step) {
    const Column<N> own = a[step];
    const auto pivot = own[step].real;
    const auto root = hn::IfThenElse(hn::Gt(pivot, N::each(0)), hn::Sqrt(pivot), pivot);
    own.divide(step + 1, root);
    for (int64_t column = step + 1; column < a.columns; ++column)
      a[column].subtract(column, own, own[column].conj());
    own.set(step, N::of(root));
  }
}

/// The first row, from `first` on, with the largest element.
template <class N>
HWY_INLINE typename N::Reals pivot_row(const Column<N> column, int64_t first, int64_t rows) {
  using T = typename N::Part;
  const auto most = column.largest_size(first);
  const auto end = N::each(static_cast<T>(rows));
  const auto before_end = column.largest(first, [&](int64_t at) PUMICE_INLINED {
    return hn::IfThenElseZero(hn::Eq(column.load(at).rough_size(), most), hn::Sub(end, column.rows_at(at)));
  });
  return hn::IfThenElse(hn::Eq(before_end, N::each(0)), N::each(static_cast<T>(first)),
                        hn::Sub(end, before_end));
}

template <class N>
void lu(const Matrices<N> a, const Matrices<N> pivots, bool exchanges) {
  for (int64_t step = 0; step < pivots.rows; ++step) {
    const Column<N> own = a[step];
    pivots[0].set(step, exchanges ? N::of(pivot_row(own, step, a.rows)) : N::all(step));
    a.exchange_rows(step, pivots[0].real + step * a.width);
    own.divide(step + 1, N::all(1).where(own[step].is_zero(), own[step]));
    for (int64_t column = step + 1; column < a.columns; ++column)
      a[column].subtract(step + 1, own, a[column][step]);
  }
}

template <class N>
void substitute(const Matrices<N> a, const Matrices<N> triangle) {
  for (int64_t step = 0; step < a.rows; ++step) {
    const N diagonal = triangle[step][step];
    for (int64_t column = 0; column < a.columns; ++column) {
      const N unknown = a[column][step].over(diagonal);
      a[column].subtract(step + 1, triangle[step], unknown);
      a[column].set(step, unknown);
    }
  }
}

template <class N>
void exchange(const Matrices<N> a, const Matrices<N> pivots) {
  for (int64_t step = 0; step < pivots.rows; ++step) a.exchange_rows(step, pivots[0].real + step * a.width);
}

template <class N>
void square(const Matrices<N> a, const Matrices<N> squared, const Matrices<N> counts) {
  using T = typename N::Part;
  for (int turn = 0; turn < std::numeric_limits<T>::max_exponent; ++turn) {
    const auto goes_on = hn::Gt(counts[0][0].real, N::each(turn));
    if (hn::AllFalse(Tag<T>(), goes_on)) return;
    for (int64_t column = 0; column < a.columns; ++column) squared[column].clear();
    for (int64_t k = 0; k < a.rows; ++k) {
      for (int64_t column = 0; column < a.columns; ++column)
        squared[column].subtract(0, a[k], a[column][k].negated());
    }
    for (int64_t column = 0; column < a.columns; ++column) {
      a[column].change(
          0, [&](int64_t at, N old) PUMICE_INLINED { return squared[column].load(at).where(goes_on, old); });
    }
  }
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
