#include "cpu/simd/folds.h"

#include <limits>

#include "base/check.h"
#include "cpu/simd/elements.h"
#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/folds.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/extremes.h"
#include "cpu/simd/maths.h"
#include "cpu/simd/narrow.h"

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

/// For each of `kLines`, joins the vectors `whole(line, index)`, and any last one, `ragged(line, index,
/// count)`. This fixes the order of a sum.
template <Reducer kReducer, class T, bool kAlong, int kLines, class Whole, class Ragged>
HWY_INLINE void join_terms(int64_t columns, const Whole& whole, const Ragged& ragged,
                           Vector<T> (&totals)[kLines]) {
  constexpr int kChains = 4;
  const int64_t vectors = kAlong ? columns / kLanesOf<T> : columns;
  Vector<T> chains[kChains][kLines];
  const auto take = [&](int chain, const auto& term) PUMICE_INLINED {
    PUMICE_UNROLLED
    for (int line = 0; line < kLines; ++line)
      chains[chain][line] = join<kReducer>(chains[chain][line], term(line));
  };
  PUMICE_UNROLLED
  for (int place = 0; place < kChains * kLines; ++place)
    chains[place / kLines][place % kLines] = identity<kReducer, T>();
  int64_t index = 0;
  for (; index + kChains <= vectors; index += kChains) {
    PUMICE_UNROLLED
    for (int chain = 0; chain < kChains; ++chain)
      take(chain, [&](int line) PUMICE_INLINED { return whole(line, index + chain); });
  }
  for (; index < vectors; ++index) take(0, [&](int line) PUMICE_INLINED { return whole(line, index); });
  if (const auto rest = static_cast<int>(columns % kLanesOf<T>); kAlong && rest > 0) {
    take(1, [&](int line) PUMICE_INLINED {
      return hn::IfThenElse(hn::FirstN(Tag<T>(), rest), ragged(line, vectors, rest), identity<kReducer, T>());
    });
  }
  PUMICE_UNROLLED
  for (int line = 0; line < kLines; ++line) {
    const Vector<T> joined = join<kReducer>(join<kReducer>(chains[0][line], chains[1][line]),
                                            join<kReducer>(chains[2][line], chains[3][line]));
    totals[line] = kAlong ? hn::Set(Tag<T>(), join_lanes<kReducer>(Tag<T>(), joined)) : joined;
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
    const int64_t step = kAlong ? kLanesOf<T> : pitch;
    const auto whole = [&](int /*line*/, int64_t index)
                           PUMICE_INLINED { return term(hn::LoadU(Tag<T>(), start + index * step)); };
    const auto ragged = [&](int /*line*/, int64_t index, int count) PUMICE_INLINED {
      return term(load_first(Tag<T>(), start + index * step, count));
    };
    Vector<T> totals[1];
    join_terms<kReducer, T, kAlong>(columns, whole, ragged, totals);
    return totals[0];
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

/// Takes `kLines` rows, from `row` on and `apart`, times the vector of the first.
template <DType kMatrix, DType kVector, int kLines>
HWY_INLINE void take_rows(const Dots& dots, int64_t row, int64_t apart) {
  constexpr StoredTag<kMatrix> kMatrixTag;
  constexpr StoredTag<kVector> kVectorTag;
  const auto* const vector =
      reinterpret_cast<const Stored<kVector>*>(dots.vector.first + row * dots.vector.pitch);
  const auto matrix = [&](int line) PUMICE_INLINED {
    return reinterpret_cast<const Stored<kMatrix>*>(dots.matrix.first +
                                                    (row + line * apart) * dots.matrix.pitch);
  };
  float sums[kLines]{};
  for (int64_t first = 0; first < dots.columns; first += dots.block_columns) {
    const auto whole = [&](int line, int64_t index) PUMICE_INLINED {
      const int64_t at = first + index * kLanes;
      return hn::Mul(widen<kMatrix>(hn::LoadU(kMatrixTag, matrix(line) + at)),
                     widen<kVector>(hn::LoadU(kVectorTag, vector + at)));
    };
    const auto ragged = [&](int line, int64_t index, int count) PUMICE_INLINED {
      const int64_t at = first + index * kLanes;
      return hn::Mul(widen<kMatrix>(load_first(kMatrixTag, matrix(line) + at, count)),
                     widen<kVector>(load_first(kVectorTag, vector + at, count)));
    };
    Floats totals[kLines];
    join_terms<Reducer::Sum, float, true>(std::min(dots.block_columns, dots.columns - first), whole, ragged,
                                          totals);
    PUMICE_UNROLLED
    for (int line = 0; line < kLines; ++line) sums[line] += hn::GetLane(totals[line]);
  }
  for (int line = 0; line < kLines; ++line) dots.sums[row + line * apart] = sums[line];
}

template <DType kMatrix, DType kVector>
void take_dots(const Dots& given) {
  const Dots dots = given;
  // A core draws more from memory in two streams that lie pages apart than in one, even with prefetches.
  const int64_t half = dots.vector.pitch == 0 ? dots.rows / 2 : 0;
  for (int64_t row = 0; row < half; ++row) take_rows<kMatrix, kVector, 2>(dots, row, half);
  for (int64_t row = 2 * half; row < dots.rows; ++row) take_rows<kMatrix, kVector, 1>(dots, row, 0);
}

template <DType kMatrix>
DotRoutine dot_routine_for(DType vector) {
  if constexpr (kHasVectors<kMatrix>) {
    if (vector == kMatrix) return take_dots<kMatrix, kMatrix>;
    if (vector == DType::F32) return take_dots<kMatrix, DType::F32>;
  }
  return nullptr;
}

}  // namespace

DotRoutine find_dot_routine(DType matrix, DType vector) {
  if (matrix == DType::F16) return dot_routine_for<DType::F16>(vector);
  if (matrix == DType::BF16) return dot_routine_for<DType::BF16>(vector);
  return matrix == DType::F32 ? dot_routine_for<DType::F32>(vector) : nullptr;
}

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
HWY_EXPORT(find_dot_routine);

DotRoutine dot_routine(DType matrix, DType vector) {
  return HWY_DYNAMIC_DISPATCH(find_dot_routine)(matrix, vector);
}

Folder folder(graph::Reducer reducer, DType values, DType keys) {
  return HWY_DYNAMIC_DISPATCH(find_folder)(reducer, values, keys);
}

}  // namespace pumice::cpu::simd
#endif
