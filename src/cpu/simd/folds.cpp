#include "cpu/simd/folds.h"

#include <limits>

#include "base/check.h"
#include "cpu/simd/elements.h"
#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/folds.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/extremes.h"
#include "cpu/simd/maths.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

using graph::Reducer;

template <Reducer kReducer, class V>
HWY_INLINE V join(V a, V b) {
  if constexpr (kReducer == Reducer::Sum) return hn::Add(a, b);
  if constexpr (kReducer == Reducer::Product) return hn::Mul(a, b);
  if constexpr (kReducer == Reducer::Max) return larger(a, b);
  if constexpr (kReducer == Reducer::Min) return smaller(a, b);
  // The sum that follows shows a NaN anyway.
  if constexpr (kReducer == Reducer::LogSumExp) return hn::Max(a, b);
}

template <Reducer kReducer, class T>
HWY_INLINE Vector<T> identity() {
  if (kReducer == Reducer::Sum || kReducer == Reducer::Product)
    return hn::Set(Tag<T>(), kReducer == Reducer::Product);
  return hn::Set(Tag<T>(), kReducer == Reducer::Min ? kHighest<T> : kLowest<T>);
}

template <Reducer kReducer, class D>
HWY_INLINE hn::TFromD<D> join_lanes(D /*tag*/, hn::Vec<D> x) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::GetLane(x);
  } else {
    constexpr hn::Half<D> kHalf;
    return join_lanes<kReducer>(kHalf, join<kReducer>(hn::LowerHalf(kHalf, x), hn::UpperHalf(kHalf, x)));
  }
}

/// The terms of one row, whose totals fill all lanes, or of a vector of rows.
template <class T, bool kAlong>
struct Line {
  const T* start;
  int64_t columns;
  int64_t pitch;

  HWY_INLINE Vector<T> first() const {
    return kAlong ? hn::Set(Tag<T>(), *start) : hn::LoadU(Tag<T>(), start);
  }

  template <Reducer kReducer, class Term>
  HWY_INLINE Vector<T> total(const Term& term) const {
    constexpr int kChains = 4;
    const int64_t whole = kAlong ? columns / kLanesOf<T> : columns;
    const int64_t step = kAlong ? kLanesOf<T> : pitch;
    Vector<T> chains[kChains];
    PUMICE_UNROLLED
    for (Vector<T>& chain : chains) chain = identity<kReducer, T>();
    int64_t index = 0;
    for (; index + kChains <= whole; index += kChains) {
      PUMICE_UNROLLED
      for (int chain = 0; chain < kChains; ++chain)
        chains[chain] =
            join<kReducer>(chains[chain], term(hn::LoadU(Tag<T>(), start + (index + chain) * step)));
    }
    for (; index < whole; ++index)
      chains[0] = join<kReducer>(chains[0], term(hn::LoadU(Tag<T>(), start + index * step)));
    if (const auto rest = static_cast<int>(columns % kLanesOf<T>); kAlong && rest > 0) {
      const Vector<T> last = term(load_first(Tag<T>(), start + whole * step, rest));
      chains[1] = join<kReducer>(chains[1],
                                 hn::IfThenElse(hn::FirstN(Tag<T>(), rest), last, identity<kReducer, T>()));
    }
    const Vector<T> joined =
        join<kReducer>(join<kReducer>(chains[0], chains[1]), join<kReducer>(chains[2], chains[3]));
    return kAlong ? hn::Set(Tag<T>(), join_lanes<kReducer>(Tag<T>(), joined)) : joined;
  }
};

/// e^(x - largest), which is 1 for equal infinities.
template <class V>
HWY_INLINE V exp_below(V x, V largest) {
  const V gap = hn::IfThenZeroElse(hn::Eq(x, largest), hn::Sub(x, largest));
  if constexpr (std::is_same_v<V, Floats>) {
    return exp_of_negative(gap);
  } else {
    HWY_ALIGN double lanes[kLanesOf<double>];
    hn::Store(gap, Tag<double>(), lanes);
    for (double& lane : lanes) lane = std::exp(lane);
    return hn::Load(Tag<double>(), lanes);
  }
}

template <Reducer kReducer, class T, bool kAlong>
HWY_INLINE void fold_line(const Line<T, kAlong>& line, Vector<T>& first, Vector<T>& second) {
  using V = Vector<T>;
  if constexpr (kReducer == Reducer::Moments) {
    if (line.columns == 0) return;
    // Measured from one of the terms, the mean of equal ones is exact.
    const V pivot = line.first();
    const V sum = line.template total<Reducer::Sum>([&](V x) PUMICE_INLINED { return hn::Sub(x, pivot); });
    const V mean = first = hn::Add(pivot, hn::Div(sum, hn::Set(Tag<T>(), static_cast<T>(line.columns))));
    second = line.template total<Reducer::Sum>(
        [&](V x) PUMICE_INLINED { return hn::Mul(hn::Sub(x, mean), hn::Sub(x, mean)); });
  } else {
    const V total = first = line.template total<kReducer>([](V x) PUMICE_INLINED { return x; });
    if constexpr (kReducer == Reducer::LogSumExp)
      second = line.template total<Reducer::Sum>([&](V x) PUMICE_INLINED { return exp_below(x, total); });
  }
}

template <Reducer kReducer, class T, bool kAlong>
void fold(const Terms& terms, const Totals& out) {
  const auto put = [](Vector<T> total, void* totals, int64_t row) PUMICE_INLINED {
    if (kAlong) static_cast<T*>(totals)[row] = hn::GetLane(total);
    if (!kAlong) hn::StoreU(total, Tag<T>(), static_cast<T*>(totals) + row);
  };
  for (int64_t row = 0; row < terms.rows; row += kAlong ? 1 : kLanesOf<T>) {
    const T* const start = static_cast<const T*>(terms.values) + (kAlong ? row * terms.pitch : row);
    Vector<T> first = hn::Zero(Tag<T>());
    Vector<T> second = first;
    fold_line<kReducer>(Line<T, kAlong>{start, terms.columns, terms.pitch}, first, second);
    put(first, out.first, row);
    if (kReducer >= Reducer::Moments) put(second, out.second, row);
  }
}

template <Reducer kReducer, class T>
void merge(const Totals& totals, const Totals& more, int64_t rows, int64_t seen, int64_t added) {
  using V = Vector<T>;
  constexpr Tag<T> kTag;
  for (int64_t row = 0; row < rows; row += kLanesOf<T>) {
    const auto load = [&](const void* from)
                          PUMICE_INLINED { return hn::LoadU(kTag, static_cast<const T*>(from) + row); };
    const auto store = [&](V x, void* to) PUMICE_INLINED { hn::StoreU(x, kTag, static_cast<T*>(to) + row); };
    const V a = load(totals.first);
    const V b = load(more.first);
    if constexpr (kReducer == Reducer::Moments) {
      // Chan's update, which stays accurate when the mean dwarfs the deviations.
      const V gap = hn::Sub(b, a);
      const V move = hn::Mul(gap, hn::Set(kTag, static_cast<T>(added) / static_cast<T>(seen + added)));
      const V between = hn::Mul(hn::Mul(move, gap), hn::Set(kTag, static_cast<T>(seen)));
      store(hn::Add(a, move), totals.first);
      store(hn::Add(hn::Add(load(totals.second), load(more.second)), between), totals.second);
    } else {
      const V joined = join<kReducer>(a, b);
      store(joined, totals.first);
      if constexpr (kReducer == Reducer::LogSumExp) {
        const V earlier = hn::Mul(load(totals.second), exp_below(a, joined));
        store(hn::MulAdd(load(more.second), exp_below(b, joined), earlier), totals.second);
      }
    }
  }
}

template <Reducer kReducer, class T>
Folder folder_of() {
  if constexpr (kReducer >= Reducer::Moments && std::is_integral_v<T>) {
    fail<InternalError>("Pumice has a bug: a reducer of floats got integers");
  } else {
    return {fold<kReducer, T, true>, fold<kReducer, T, false>, merge<kReducer, T>};
  }
}

template <bool kLargest, class T>
Folder seeker_of(DType keys) {
  return keys == DType::I64 ? Seeker<kLargest, T, int64_t>::kFolder : Seeker<kLargest, T, int32_t>::kFolder;
}

}  // namespace

Folder find_folder(Reducer reducer, DType values, DType keys) {
  return with_arithmetic_type(values, [&]<class T>(T) {
    switch (reducer) {
      case Reducer::Product: return folder_of<Reducer::Product, T>();
      case Reducer::Max: return folder_of<Reducer::Max, T>();
      case Reducer::Min: return folder_of<Reducer::Min, T>();
      case Reducer::ArgMax: return seeker_of<true, T>(keys);
      case Reducer::ArgMin: return seeker_of<false, T>(keys);
      case Reducer::Moments: return folder_of<Reducer::Moments, T>();
      case Reducer::LogSumExp: return folder_of<Reducer::LogSumExp, T>();
      default: return folder_of<Reducer::Sum, T>();
    }
  });
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(find_folder);

Folder folder(graph::Reducer reducer, DType values, DType keys) {
  return HWY_DYNAMIC_DISPATCH(find_folder)(reducer, values, keys);
}

}  // namespace pumice::cpu::simd
#endif
