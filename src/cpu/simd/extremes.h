// The reducers that find an extreme value with its key.

#if defined(PUMICE_CPU_SIMD_EXTREMES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PUMICE_CPU_SIMD_EXTREMES_H
#undef PUMICE_CPU_SIMD_EXTREMES_H
#else
#define PUMICE_CPU_SIMD_EXTREMES_H
#endif

#include <limits>

#include "cpu/simd/folds.h"
#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {

template <class T>
inline constexpr T kHighest =
    std::is_integral_v<T> ? std::numeric_limits<T>::max() : std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T kLowest =
    std::is_integral_v<T> ? std::numeric_limits<T>::min() : -std::numeric_limits<T>::infinity();

/// The best so far in each of `kWidth` lanes. Ties go to the lowest key, and NaN beats any number.
template <bool kLargest, class T, class Key, int kWidth>
struct Best {
  static constexpr hn::CappedTag<T, kWidth> kValues{};
  static constexpr hn::CappedTag<Key, kWidth> kKeys{};
  using Values = hn::Vec<decltype(kValues)>;

  HWY_INLINE Best()
      : value(hn::Set(kValues, kLargest ? kLowest<T> : kHighest<T>)), key(hn::Set(kKeys, kHighest<Key>)) {}

  static HWY_INLINE auto beats(Values a, Values b) {
    const auto is_better = kLargest ? hn::Gt(a, b) : hn::Lt(a, b);
    if constexpr (std::is_integral_v<T>) {
      return is_better;
    } else {
      return hn::Or(is_better, hn::AndNot(hn::IsNaN(b), hn::IsNaN(a)));
    }
  }

  template <class To, class From>
  static HWY_INLINE auto rebind(To to, From from, hn::Mask<From> mask) {
    if constexpr (sizeof(T) == sizeof(Key)) {
      return hn::RebindMask(to, mask);
    } else {
      return hn::FirstN(to, hn::CountTrue(from, mask));
    }
  }

  HWY_INLINE void offer(const void* values, const void* keys, int64_t index) {
    const Values rival = hn::LoadU(kValues, static_cast<const T*>(values) + index);
    const auto rival_key = hn::LoadU(kKeys, static_cast<const Key*>(keys) + index);
    const auto wins_ties = rebind(kValues, kKeys, hn::Lt(rival_key, key));
    const auto wins = hn::Or(beats(rival, value), hn::AndNot(beats(value, rival), wins_ties));
    value = hn::IfThenElse(wins, rival, value);
    key = hn::IfThenElse(rebind(kKeys, kValues, wins), rival_key, key);
  }

  HWY_INLINE void store(const Totals& out, int64_t index) const {
    hn::StoreU(value, kValues, static_cast<T*>(out.first) + index);
    hn::StoreU(key, kKeys, static_cast<Key*>(out.second) + index);
  }

  Values value;
  hn::Vec<decltype(kKeys)> key;
};

template <bool kLargest, class T, class Key>
struct Seeker {
  static constexpr int kWidth = sizeof(T) == sizeof(Key) ? kLanesOf<T> : 1;
  using Wide = Best<kLargest, T, Key, kWidth>;

  static void along(const Terms& terms, const Totals& out) {
    for (int64_t row = 0; row < terms.rows; ++row) {
      int64_t index = row * terms.pitch;
      const int64_t end = index + terms.columns;
      Wide wide;
      for (; index + kWidth <= end; index += kWidth) wide.offer(terms.values, terms.keys, index);
      T values[kWidth];
      Key keys[kWidth];
      wide.store({values, keys}, 0);
      Best<kLargest, T, Key, 1> best;
      for (int lane = 0; lane < kWidth; ++lane) best.offer(values, keys, lane);
      for (; index < end; ++index) best.offer(terms.values, terms.keys, index);
      best.store(out, row);
    }
  }

  static void across(const Terms& terms, const Totals& out) {
    for (int64_t row = 0; row < terms.rows; row += kWidth) {
      Wide best;
      for (int64_t column = 0; column < terms.columns; ++column)
        best.offer(terms.values, terms.keys, column * terms.pitch + row);
      best.store(out, row);
    }
  }

  static void merge(const Totals& totals, const Totals& more, int64_t rows, int64_t /*seen*/,
                    int64_t /*added*/) {
    for (int64_t row = 0; row < rows; row += kWidth) {
      Wide best;
      best.offer(totals.first, totals.second, row);
      best.offer(more.first, more.second, row);
      best.store(totals, row);
    }
  }

  static constexpr Folder kFolder{along, across, merge};
};

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
