// Jacobi's methods.

#if defined(PUMICE_CPU_SIMD_ROTATION_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PUMICE_CPU_SIMD_ROTATION_H
#undef PUMICE_CPU_SIMD_ROTATION_H
#else
#define PUMICE_CPU_SIMD_ROTATION_H
#endif

#include <algorithm>
#include <limits>

#include "cpu/simd/columns.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {

/// A plane rotation. It keeps its cosine's distance from 1, which a small angle's cosine would round away.
template <class N>
struct Rotation {
  /// The smaller one that diagonalises [[first, cross], [cross*, second]], or none outside `lanes`.
  static HWY_INLINE Rotation of(typename N::Reals first, typename N::Reals second, N cross,
                                typename N::Mask lanes) {
    const auto one = N::each(1);
    const auto gap = hn::Mul(hn::Sub(second, first), N::each(0.5));
    const auto radius = hn::Sqrt(hn::MulAdd(gap, gap, cross.squared_size()));
    const N tangent = cross.over(hn::Add(gap, hn::CopySign(radius, gap))).where(lanes, N::all(0));
    const auto secant = hn::Sqrt(hn::Add(tangent.squared_size(), one));
    return {tangent.over(secant), hn::Div(tangent.squared_size(), hn::MulAdd(secant, secant, secant))};
  }

  HWY_INLINE void apply(const Column<N> first, const Column<N> second) const {
    // It does no harm to the rows before the first.
    first.each_vector(0, [&](int64_t at, auto /*lanes*/) PUMICE_INLINED {
      const N x = first.load(at);
      const N y = second.load(at);
      first.store(at, x.minus(x.times(versine).plus_product(y, sine.conj())));
      second.store(at, y.minus(y.times(versine).minus_product(x, sine)));
    });
  }

  N sine;
  typename N::Reals versine;
};

/// Rotates columns `p` and `q`, unless they are done. Their products are taken with those of `left`.
template <class N>
HWY_INLINE bool rotate(const Matrices<N>& a, const Matrices<N>& rotations, bool is_hermitian, int64_t p,
                       int64_t q) {
  using T = typename N::Part;
  constexpr T kRounding = std::numeric_limits<T>::epsilon();
  const Matrices<N>& left = is_hermitian ? rotations : a;
  N first = N::all(0);
  N second = first;
  N cross = first;
  N mirrored = first;
  a[p].each_vector(0, [&](int64_t at, auto lanes) PUMICE_INLINED {
    const N x = a[p].load(at);
    const N y = a[q].load(at);
    const N left_x = left[p].load(at).conj();
    const N left_y = left[q].load(at).conj();
    first = first.plus_product(left_x, x).where(lanes, first);
    second = second.plus_product(left_y, y).where(lanes, second);
    cross = cross.plus_product(left_x, y).where(lanes, cross);
    mirrored = mirrored.plus_product(left_y, x).where(lanes, mirrored);
  });
  const auto upper = a[p].total(first).real;
  const auto lower = a[p].total(second).real;
  cross = a[p].total(cross.plus(mirrored.conj())).times(N::each(0.5));

  // What is left once `cross` is this small is the rounding of the sums, or of the largest element.
  const auto size = is_hermitian ? hn::MulAdd(upper, upper, hn::Mul(lower, lower)) : hn::Mul(upper, lower);
  const T noise = is_hermitian ? kRounding / 256 : kRounding * kRounding / 256;
  const auto lanes =
      hn::Gt(cross.squared_size(), hn::MulAdd(size, N::each(kRounding * kRounding), N::each(noise * noise)));
  if (hn::AllFalse(Tag<T>(), lanes)) return false;
  const auto rotation = Rotation<N>::of(upper, lower, cross, lanes);
  rotation.apply(a[p], a[q]);
  if (rotations.columns > 0) rotation.apply(rotations[p], rotations[q]);
  return true;
}

template <class N>
void jacobi(const Matrices<N> a, const Matrices<N> rotations, const Matrices<N> values, bool is_hermitian) {
  const int64_t size = a.columns;
  for (int64_t column = 0; column < rotations.columns; ++column) {
    rotations[column].clear();
    rotations[column].set(column, N::all(1));
  }
  bool has_rotated = true;
  for (int sweep = 0; sweep < graph::Factorization::kMostSweeps && std::exchange(has_rotated, false);
       ++sweep) {
    // Pairs with one sum share no column, so the processor overlaps them.
    for (int64_t sum = 1; sum < 2 * size - 2; ++sum) {
      for (int64_t p = std::max<int64_t>(sum - size + 1, 0); 2 * p < sum; ++p)
        has_rotated |= rotate(a, rotations, is_hermitian, p, sum - p);
    }
  }
  for (int64_t column = 0; column < size; ++column)
    values[0].set(column, (is_hermitian ? rotations : a)[column].dot(0, a[column]));
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
