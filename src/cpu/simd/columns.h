// Arithmetic on the columns of a Stack. A vector holds several rows of one matrix, or one row of several. So
// that one algorithm serves both, a matrix's scalar is a vector too: the same in all of that matrix's lanes.

#if defined(PUMICE_CPU_SIMD_COLUMNS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PUMICE_CPU_SIMD_COLUMNS_H
#undef PUMICE_CPU_SIMD_COLUMNS_H
#else
#define PUMICE_CPU_SIMD_COLUMNS_H
#endif

#include <utility>

#include "cpu/simd/factorization.h"
#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {

/// A vector of real or complex numbers. Real ones never compute with their `imaginary`.
template <class T, bool kComplex>
struct Numbers {
  using Part = T;
  using Reals = Vector<T>;
  using Mask = hn::Mask<Tag<T>>;
  static constexpr bool kIsComplex = kComplex;

  static HWY_INLINE Reals each(T value) { return hn::Set(Tag<T>(), value); }
  static HWY_INLINE Numbers of(Reals real) { return {real, each(0)}; }
  static HWY_INLINE Numbers all(T value) { return of(each(value)); }

  HWY_INLINE Numbers conj() const { return {real, kComplex ? hn::Neg(imaginary) : imaginary}; }
  HWY_INLINE Reals squared_size() const {
    return kComplex ? hn::MulAdd(imaginary, imaginary, hn::Mul(real, real)) : hn::Mul(real, real);
  }
  /// The sum of the parts' sizes, by which LAPACK chooses pivots.
  HWY_INLINE Reals rough_size() const {
    return kComplex ? hn::Add(hn::Abs(real), hn::Abs(imaginary)) : hn::Abs(real);
  }
  HWY_INLINE Mask is_zero() const { return hn::Eq(rough_size(), each(0)); }

  HWY_INLINE Numbers plus(Numbers other) const {
    return {hn::Add(real, other.real), kComplex ? hn::Add(imaginary, other.imaginary) : imaginary};
  }
  HWY_INLINE Numbers minus(Numbers other) const {
    return {hn::Sub(real, other.real), kComplex ? hn::Sub(imaginary, other.imaginary) : imaginary};
  }
  HWY_INLINE Numbers times(Reals factor) const {
    return {hn::Mul(real, factor), kComplex ? hn::Mul(imaginary, factor) : imaginary};
  }
  HWY_INLINE Numbers times(Numbers other) const {
    if constexpr (!kComplex) return times(other.real);
    return {hn::NegMulAdd(imaginary, other.imaginary, hn::Mul(real, other.real)),
            hn::MulAdd(real, other.imaginary, hn::Mul(imaginary, other.real))};
  }
  HWY_INLINE Numbers over(Reals divisor) const {
    return {hn::Div(real, divisor), kComplex ? hn::Div(imaginary, divisor) : imaginary};
  }
  HWY_INLINE Numbers over(Numbers divisor) const {
    if constexpr (!kComplex) return over(divisor.real);
    // The divisor's own square could overflow.
    const Reals size = divisor.rough_size();
    const Numbers unit = divisor.over(size);
    return over(size).times(unit.conj().over(unit.squared_size()));
  }
  HWY_INLINE Numbers plus_product(Numbers a, Numbers b) const {
    if constexpr (!kComplex) return {hn::MulAdd(a.real, b.real, real), imaginary};
    return {hn::NegMulAdd(a.imaginary, b.imaginary, hn::MulAdd(a.real, b.real, real)),
            hn::MulAdd(a.real, b.imaginary, hn::MulAdd(a.imaginary, b.real, imaginary))};
  }
  HWY_INLINE Numbers minus_product(Numbers a, Numbers b) const { return plus_product(a, b.negated()); }
  HWY_INLINE Numbers negated() const { return {hn::Neg(real), kComplex ? hn::Neg(imaginary) : imaginary}; }

  /// These where `mask` is set, and `otherwise` elsewhere.
  HWY_INLINE Numbers where(Mask mask, Numbers otherwise) const {
    return {hn::IfThenElse(mask, real, otherwise.real),
            kComplex ? hn::IfThenElse(mask, imaginary, otherwise.imaginary) : imaginary};
  }
  /// For a mask of all lanes.
  HWY_INLINE Numbers where(std::true_type /*mask*/, Numbers /*otherwise*/) const { return *this; }

  Reals real;
  Reals imaginary;
};

/// One column of each matrix, whose elements are the Numbers `N`.
template <class N>
struct Column {
  using T = typename N::Part;
  using Reals = typename N::Reals;
  static constexpr Tag<T> kTag{};
  static constexpr int kStep = kLanesOf<T>;

  HWY_INLINE N load(int64_t at) const {
    return {hn::Load(kTag, real + at), N::kIsComplex ? hn::Load(kTag, imaginary + at) : N::each(0)};
  }
  HWY_INLINE void store(int64_t at, N values) const {
    hn::Store(values.real, kTag, real + at);
    if constexpr (N::kIsComplex) hn::Store(values.imaginary, kTag, imaginary + at);
  }

  HWY_INLINE N operator[](int64_t row) const {
    if (width > 1) return load(row * kStep);
    return {N::each(real[row]), N::each(N::kIsComplex ? imaginary[row] : 0)};
  }
  HWY_INLINE void set(int64_t row, N value) const {
    if (width > 1) return store(row * kStep, value);
    real[row] = hn::GetLane(value.real);
    if constexpr (N::kIsComplex) imaginary[row] = hn::GetLane(value.imaginary);
  }
  /// The row of each lane of the vector `at`.
  HWY_INLINE Reals rows_at(int64_t at) const {
    const int64_t row = width > 1 ? at / kStep : at;
    return hn::Add(N::each(static_cast<T>(row)), width > 1 ? N::each(0) : hn::Iota(kTag, 0));
  }

  /// Calls `visit(at, lanes)` for each vector with rows from `first` on. Only those `lanes` hold such rows.
  template <class Visit>
  HWY_INLINE void each_vector(int64_t first, const Visit& visit) const {
    int64_t at = first * width;
    if (const int64_t part = (end - at) & (kStep - 1); part != 0) {
      visit(at + part - kStep, hn::Not(hn::FirstN(kTag, kStep - part)));
      at += part;
    }
    for (; at < end; at += kStep) visit(at, std::true_type());
  }
  /// Replaces the rows from `first` on with `changed(at, old)`.
  template <class Changed>
  HWY_INLINE void change(int64_t first, const Changed& changed) const {
    each_vector(first, [&](int64_t at, auto lanes) PUMICE_INLINED {
      const N old = load(at);
      store(at, changed(at, old).where(lanes, old));
    });
  }
  HWY_INLINE void clear() const {
    each_vector(0, [&](int64_t at, auto /*lanes*/) PUMICE_INLINED { store(at, N::all(0)); });
  }
  HWY_INLINE void subtract(int64_t first, Column other, N factor) const {
    change(first,
           [&](int64_t at, N old) PUMICE_INLINED { return old.minus_product(other.load(at), factor); });
  }
  HWY_INLINE void subtract_both(int64_t first, Column one, N factor, Column other, N other_factor) const {
    change(first, [&](int64_t at, N old) PUMICE_INLINED {
      return old.minus_product(one.load(at), factor).minus_product(other.load(at), other_factor);
    });
  }
  template <class Divisor>
  HWY_INLINE void divide(int64_t first, Divisor divisor) const {
    change(first, [&](int64_t /*at*/, N old) PUMICE_INLINED { return old.over(divisor); });
  }

  /// Adds up each matrix's lanes.
  HWY_INLINE N total(N sums) const {
    if (width > 1) return sums;
    return {hn::SumOfLanes(kTag, sums.real),
            N::kIsComplex ? hn::SumOfLanes(kTag, sums.imaginary) : sums.imaginary};
  }
  /// Of this column's conjugate and `other`.
  HWY_INLINE N dot(int64_t first, Column other) const {
    N sums = N::all(0);
    each_vector(first, [&](int64_t at, auto lanes) PUMICE_INLINED {
      sums = sums.plus_product(load(at).conj(), other.load(at)).where(lanes, sums);
    });
    return total(sums);
  }
  /// The largest `measure(at)` from row `first` on, or zero. It passes over NaN.
  template <class Measure>
  HWY_INLINE Reals largest(int64_t first, const Measure& measure) const {
    Reals most = N::each(0);
    each_vector(first, [&](int64_t at, auto lanes) PUMICE_INLINED {
      const Reals size = N::of(measure(at)).where(lanes, N::all(0)).real;
      most = hn::IfThenElse(hn::Gt(size, most), size, most);
    });
    return width > 1 ? most : hn::MaxOfLanes(kTag, most);
  }
  HWY_INLINE Reals largest_size(int64_t first) const {
    return largest(first, [&](int64_t at) PUMICE_INLINED { return load(at).rough_size(); });
  }

  T* real;
  T* imaginary;
  int64_t end;
  int width;
};

template <class N>
struct Matrices : Stack {
  using T = typename N::Part;

  HWY_INLINE Column<N> operator[](int64_t column) const {
    return {static_cast<T*>(parts[0]) + column * pitch,
            N::kIsComplex ? static_cast<T*>(parts[1]) + column * pitch : nullptr, rows * width, width};
  }

  /// Each matrix exchanges `row` for the one that its element of `names` says, if it has that one.
  HWY_INLINE void exchange_rows(int64_t row, const T* names) const {
    for (int matrix = 0; matrix < width; ++matrix) {
      const T name = names[matrix];
      if (!(name >= 0 && name < static_cast<T>(rows)) || name == static_cast<T>(row)) continue;
      for (int part = 0; part <= int{N::kIsComplex}; ++part) {
        T* const own = static_cast<T*>(parts[part]) + row * width + matrix;
        T* const other = own + (static_cast<int64_t>(name) - row) * width;
        for (int64_t at = 0; at < columns * pitch; at += pitch) std::swap(own[at], other[at]);
      }
    }
  }

  int width;
};

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
