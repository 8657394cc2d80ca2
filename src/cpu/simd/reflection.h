// Factorization's methods that make or apply Householder's reflections.

#if defined(PUMICE_CPU_SIMD_REFLECTION_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PUMICE_CPU_SIMD_REFLECTION_H
#undef PUMICE_CPU_SIMD_REFLECTION_H
#else
#define PUMICE_CPU_SIMD_REFLECTION_H
#endif

#include "cpu/simd/columns.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {

/// Applies `1 - factor v v*` to the columns from `first` on, where `v` is 1 at `step` and `tail` below that.
template <class N>
HWY_INLINE void reflect(const Matrices<N> a, int64_t first, const Column<N> tail, int64_t step, N factor) {
  for (int64_t column = first; column < a.columns; ++column) {
    const Column<N> own = a[column];
    const N head = own[step];
    const N share = factor.times(head.plus(tail.dot(step + 1, own)));
    own.subtract(step + 1, tail, share);
    own.set(step, head.minus(share));
  }
}

template <class N>
void reflect_all(const Matrices<N> a, const Matrices<N> reflectors, bool backwards) {
  for (int64_t turn = 0; turn < reflectors.columns; ++turn) {
    const int64_t step = backwards ? reflectors.columns - 1 - turn : turn;
    reflect(a, 0, reflectors[step], step, reflectors[step][step]);
  }
}

/// Makes the rows from `first` on a reflector, whose head is what it makes of them. Gives its factor.
template <class N>
N make_reflector(const Column<N> column, int64_t first) {
  // The squares of a column as it is could overflow, or vanish.
  const auto most = column.largest_size(first);
  const auto scale = hn::IfThenElse(hn::Eq(most, N::each(0)), N::each(1), most);
  const N given_head = column[first];
  const N head = given_head.over(scale);
  column.divide(first + 1, scale);
  const auto tail = column.dot(first + 1, column).real;
  const auto is_done = hn::And(hn::Eq(tail, N::each(0)), hn::Eq(head.imaginary, N::each(0)));
  const N image = N::of(hn::CopySign(hn::Sqrt(hn::Add(head.squared_size(), tail)), hn::Neg(head.real)));
  column.divide(first + 1, N::all(1).where(is_done, head.minus(image)));
  column.set(first, given_head.where(is_done, image.times(scale)));
  return N::all(0).where(is_done, image.minus(head).over(image.real));
}

template <class N>
void clear_column(const Matrices<N> a, const Matrices<N> factors, int64_t step) {
  const N factor = make_reflector(a[step], step);
  factors[0].set(step, factor);
  reflect(a, step + 1, a[step], step, factor.conj());
}

template <class N>
void householder(const Matrices<N> a, const Matrices<N> factors) {
  for (int64_t step = 0; step < factors.rows; ++step) clear_column(a, factors, step);
}

template <class N>
void tridiagonalize(const Matrices<N> a, const Matrices<N> factors, const Column<N> partner) {
  for (int64_t first = 1; first < a.columns; ++first) {
    const Column<N> own = a[first - 1];
    const N factor = make_reflector(own, first);
    const N image = own[first];
    own.set(first, N::all(1));
    partner.clear();
    for (int64_t column = first; column < a.columns; ++column)
      partner.subtract(first, a[column], factor.times(own[column]).negated());
    partner.subtract(first, own, factor.times(partner.dot(first, own)).times(N::each(0.5)));
    for (int64_t column = first; column < a.columns; ++column)
      a[column].subtract_both(first, own, partner[column].conj(), partner, own[column].conj());
    own.set(first, image);
    factors[0].set(first - 1, factor);
  }
}

/// The reflectors of `right` are those of the transpose.
template <class N>
void bidiagonalize(const Matrices<N> a, const Matrices<N> factors, const Matrices<N> right) {
  const Column<N> shares = right[a.columns - 1];
  for (int64_t step = 0; step + 1 < a.columns; ++step) {
    clear_column(a, factors, step);
    const int64_t first = step + 1;
    const Column<N> own = right[step];
    for (int64_t column = first; column < a.columns; ++column) own.set(column, a[column][step]);
    const N factor = make_reflector(own, first);
    const N image = own[first];
    own.set(first, N::all(1));
    shares.clear();
    for (int64_t column = first; column < a.columns; ++column)
      shares.subtract(first, a[column], factor.times(own[column]).conj().negated());
    for (int64_t column = first; column < a.columns; ++column) a[column].subtract(first, shares, own[column]);
    own.set(first, image);
    own.set(step, factor);
  }
  clear_column(a, factors, a.columns - 1);
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
