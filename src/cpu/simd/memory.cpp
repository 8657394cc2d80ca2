// The machine's reads and writes of any dtype, with strides, guards and shifts.

#include <algorithm>
#include <atomic>
#include <utility>

#include "cpu/simd/steps.h"
#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/memory.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/narrow.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kGuard = 1;
constexpr int kShift = 2;

/// Where one vector of a read or a write goes. The address may be outside the storage wherever the guard is
/// false, so it is a number.
template <class T>
class Reach {
 public:
  HWY_INLINE Reach(const Step& step, const Strip& strip, int cursor, int vector)
      : step_(step),
        guards_(strip.at<const int32_t>(step.operands[kGuard], vector)),
        shifts_(strip.at<const void>(step.operands[kShift], vector)),
        first_(strip.address(cursor, vector) + (step.shift == Varies::ByVector ? shift(0) * sizeof(T) : 0)) {}

  HWY_INLINE bool is_off() const { return step_.guard == Varies::ByVector && guards_[0] == 0; }
  HWY_INLINE bool is_on(int lane) const { return step_.guard != Varies::ByLane || guards_[lane] != 0; }
  HWY_INLINE hn::Mask<Tag<int32_t>> lanes_on(int count) const {
    if (step_.guard != Varies::ByLane) return hn::FirstN(kIntegers, count);
    return hn::Ne(load_first(kIntegers, guards_, count), hn::Zero(kIntegers));
  }
  HWY_INLINE bool is_dense() const { return step_.lane_stride == 1 && step_.shift != Varies::ByLane; }

  HWY_INLINE T* first() const { return pointer(first_); }
  HWY_INLINE T& operator[](int lane) const {
    return *pointer(first_ + (lane * step_.lane_stride + (step_.shift == Varies::ByLane ? shift(lane) : 0)) *
                                 sizeof(T));
  }

  /// For four-byte elements that 32 bits reach.
  HWY_INLINE Floats gather(int count, intptr_t safe_address) const {
    const auto start = static_cast<int32_t>(static_cast<intptr_t>(first_ - safe_address) / 4);
    Integers offsets =
        multiply_add(hn::Iota(kIntegers, 0), hn::Set(kIntegers, static_cast<int32_t>(step_.lane_stride)),
                     hn::Set(kIntegers, start));
    if (step_.shift == Varies::ByLane)
      offsets = hn::Add(offsets, load_first(kIntegers, static_cast<const int32_t*>(shifts_), count));
    const auto on = lanes_on(count);
    if (hn::AllFalse(kIntegers, on)) return hn::Zero(kFloats);
    const auto* const base = reinterpret_cast<const int32_t*>(pointer(safe_address));
    return as_floats(
        hn::IfThenElseZero(on, hn::GatherIndex(kIntegers, base, hn::IfThenElseZero(on, offsets))));
  }

 private:
  static T* pointer(uintptr_t address) {
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
  }
  HWY_INLINE uintptr_t shift(int lane) const {
    return step_.has_wide_shift ? static_cast<const int64_t*>(shifts_)[lane]
                                : static_cast<const int32_t*>(shifts_)[lane];
  }

  const Step& step_;
  const int32_t* guards_;
  const void* shifts_;
  uintptr_t first_;
};

/// Reads every other element, and nothing past the last.
template <DType kType>
HWY_INLINE Floats load_alternate(const Stored<kType>* from, int count) {
  constexpr StoredTag<kType> kTag;
  const int span = 2 * count - 1;
  const Floats low = widen<kType>(load_first(kTag, from, std::min(span, kLanes)));
  const Floats high = span > kLanes ? widen<kType>(load_first(kTag, from + kLanes, span - kLanes)) : low;
  return hn::ConcatEven(kFloats, high, low);
}

/// False if only one element at a time will do.
template <DType kType>
HWY_INLINE bool read_vector(const Step& step, const Reach<const Stored<kType>>& reach, int count,
                            intptr_t safe_address, Floats& values) {
  constexpr StoredTag<kType> kTag;
  const auto on = reach.lanes_on(count);
  const auto lanes_on = step.guard == Varies::ByLane ? static_cast<int>(hn::CountTrue(kIntegers, on)) : count;
  if (reach.is_dense() && lanes_on == count) {
    values = widen<kType>(load_first(kTag, reach.first(), count));
  } else if (reach.is_dense() && kHasMasks<Stored<kType>>) {
    uint8_t bits[8]{};
    hn::StoreMaskBits(kIntegers, on, bits);
    values = widen<kType>(hn::MaskedLoad(hn::LoadMaskBits(kTag, bits), kTag, reach.first()));
  } else if (step.lane_stride == 2 && step.shift != Varies::ByLane && lanes_on == count) {
    values = load_alternate<kType>(reach.first(), count);
  } else if (step.lane_stride == -1 && step.shift != Varies::ByLane && lanes_on == kLanes) {
    values = hn::Reverse(kFloats, widen<kType>(hn::LoadU(kTag, reach.first() - (kLanes - 1))));
  } else if (step.lane_stride == 0 && step.shift != Varies::ByLane && lanes_on == count) {
    values = widen<kType>(hn::Set(kTag, *reach.first()));
  } else if (size_of(kType) == 4 && !step.reaches_far && !step.has_wide_shift) {
    values = reach.gather(count, safe_address);
  } else {
    return false;
  }
  return true;
}

/// The usual guarded read: of neighbouring elements, which each vector's lanes take or leave together.
template <DType kType>
void read_runs(const Step& step, const Strip& given) {
  const Strip strip = given;
  const auto walk = [&](int cursor) {
    return std::pair(strip.address(cursor), strip.cursors[cursor].vector_step);
  };
  const auto pointer = []<class T>(intptr_t address, T) {
    return reinterpret_cast<const T*>(address);  // NOLINT(performance-no-int-to-ptr)
  };
  auto [source, source_step] = walk(step.operands[0]);
  auto [guard, guard_step] = walk(step.operands[kGuard]);
  auto [shift, shift_step] = walk(step.operands[kShift]);
  const bool has_guard = step.guard != Varies::Absent;
  const bool has_shift = step.shift != Varies::Absent;
  float* const out = strip.at<float>(step.result);
  for (int vector = 0; vector < strip.vectors;
       ++vector, source += source_step, guard += guard_step, shift += shift_step) {
    Floats values = hn::Zero(kFloats);
    if (!has_guard || *pointer(guard, int32_t{}) != 0) {
      const intptr_t address = source + (has_shift ? *pointer(shift, int32_t{}) * size_of(kType) : 0);
      values = widen<kType>(
          load_first(StoredTag<kType>(), pointer(address, Stored<kType>{}), strip.lanes_in(vector)));
    }
    hn::Store(values, kFloats, out + vector * kLanes);
  }
}

/// Eight vectors of two-byte elements that lie side by side from one vector to the next, turned as four of
/// pairs.
template <DType kType>
void read_turned(const Step& step, const Strip& strip) {
  const auto* const first = strip.at<const Stored<kType>>(step.operands[0]);
  const int64_t stride = step.lane_stride;
  const int lanes = strip.lanes;
  float* out = strip.at<float>(step.result);
  Floats pairs[4];
  if (lanes == kLanes) {
    load_transposed([&](int lane)
                        PUMICE_INLINED { return reinterpret_cast<const float*>(first + lane * stride); },
                    pairs);
  } else {
    load_transposed(
        [&](int lane) PUMICE_INLINED {
          return reinterpret_cast<const float*>(first + (lane < lanes ? lane * stride : 0));
        },
        pairs);
  }
  const auto store = [&](Vector<uint32_t> high_halves) PUMICE_INLINED {
    const auto halves = hn::TruncateTo(kHalves, hn::ShiftRight<16>(high_halves));
    hn::Store(kType == DType::BF16 ? hn::BitCast(kFloats, high_halves)
                                   : widen<kType>(hn::BitCast(StoredTag<kType>(), halves)),
              kFloats, std::exchange(out, out + kLanes));
  };
  PUMICE_UNROLLED
  for (const Floats& pair : pairs) {
    store(hn::ShiftLeft<16>(hn::BitCast(kWords, pair)));
    store(hn::And(hn::BitCast(kWords, pair), hn::Set(kWords, 0xffff0000)));
  }
}

/// Narrow elements have no gather. A whole strip of them is collected first, so that each vector's load finds
/// its stores long done.
template <DType kType>
void read_apart(const Step& step, const Strip& strip) {
  const int64_t stride = step.lane_stride;
  const int vectors = strip.vectors;
  const int64_t vector_step = strip.cursors[step.operands[0]].vector_step / size_of(kType);
  const auto* const first = strip.at<const Stored<kType>>(step.operands[0]);
  float* const out = strip.at<float>(step.result);
  HWY_ALIGN Stored<kType> collected[kStripVectors][kLanes];
  for (int vector = 0; vector < (vector_step == 0 ? 1 : vectors); ++vector) {
    PUMICE_UNROLLED
    for (int lane = 0; lane < kLanes; ++lane)
      collected[vector][lane] = first[vector * vector_step + lane * stride];
  }
  for (int vector = 0; vector < vectors; ++vector) {
    hn::Store(widen<kType>(hn::LoadU(StoredTag<kType>(), collected[vector_step == 0 ? 0 : vector])), kFloats,
              out + vector * kLanes);
  }
}

/// Eight vectors of bytes that lie side by side from one vector to the next, gathered as two of words.
template <DType kType>
void read_turned_bytes(const Step& step, const Strip& strip) {
  const int64_t stride = step.lane_stride;
  const auto* const first = strip.at<const uint8_t>(step.operands[0]);
  float* const out = strip.at<float>(step.result);
  HWY_ALIGN uint64_t eights[kLanes];
  PUMICE_UNROLLED
  for (int lane = 0; lane < kLanes; ++lane) std::memcpy(&eights[lane], first + lane * stride, 8);
  using Word = std::conditional_t<kType == DType::I8, int32_t, uint32_t>;
  constexpr Tag<Word> kTag;
  const auto low = hn::Load(kTag, reinterpret_cast<const Word*>(eights));
  const auto high = hn::Load(kTag, reinterpret_cast<const Word*>(eights) + kLanes);
  const Vector<Word> words[2]{hn::ConcatEven(kTag, high, low), hn::ConcatOdd(kTag, high, low)};
  PUMICE_UNROLLED
  for (int byte = 0; byte < kStripVectors; ++byte) {
    const auto value = hn::ShiftRight<24>(hn::ShiftLeftSame(words[byte / 4], 24 - 8 * (byte % 4)));
    hn::Store(hn::BitCast(kFloats, value), kFloats, out + byte * kLanes);
  }
}

/// Whether a strip takes whole vectors of every other element, as of one part of complex numbers.
HWY_INLINE bool takes_parts(const Step& step, const Strip& strip) {
  return std::abs(step.lane_stride) == 2 && step.guard == Varies::Absent && step.shift == Varies::Absent &&
         strip.lanes_in_last == kLanes;
}

void read_parts(const Step& step, const Strip& strip) {
  const bool is_reversed = step.lane_stride < 0;
  const float* const first = strip.at<const float>(step.operands[0]) - (is_reversed ? 2 * (kLanes - 1) : 0);
  const int64_t pitch = strip.cursors[step.operands[0]].vector_step / size_of(DType::F32);
  float* const out = strip.at<float>(step.result);
  for (int vector = 0, vectors = strip.vectors; vector < vectors; ++vector) {
    const float* const from = first + vector * pitch;
    // The second load ends at the last element.
    const Floats high = hn::DupOdd(hn::LoadU(kFloats, from + kLanes - 1));
    const Floats parts = hn::ConcatEven(kFloats, high, hn::LoadU(kFloats, from));
    hn::Store(is_reversed ? hn::Reverse(kFloats, parts) : parts, kFloats, out + vector * kLanes);
  }
}

template <DType kType>
void read(const Step& given_step, const Strip& given) {
  if constexpr (kType == DType::F32) {
    if (takes_parts(given_step, given)) return read_parts(given_step, given);
  }
  if constexpr (kHasVectors<kType> && size_of(kType) == 2) {
    if (given.cursors[given_step.operands[0]].vector_step == 2 && given.vectors == kStripVectors &&
        given.lanes == given.lanes_in_last && given_step.guard == Varies::Absent &&
        given_step.shift == Varies::Absent) {
      return read_turned<kType>(given_step, given);
    }
  }
  if constexpr (kHasVectors<kType>) {
    if (given_step.lane_stride == 1 && given_step.guard != Varies::ByLane &&
        given_step.shift != Varies::ByLane && !given_step.has_wide_shift)
      return read_runs<kType>(given_step, given);
  }
  if constexpr (kHasVectors<kType> && size_of(kType) < 4) {
    if (std::abs(given_step.lane_stride) > 2 && given_step.guard == Varies::Absent &&
        given_step.shift == Varies::Absent && given.lanes == kLanes && given.lanes_in_last == kLanes) {
      const bool is_turned = (kType == DType::U8 || kType == DType::I8) && given.vectors == kStripVectors &&
                             given.cursors[given_step.operands[0]].vector_step == 1;
      return is_turned ? read_turned_bytes<kType>(given_step, given) : read_apart<kType>(given_step, given);
    }
  }
  // Copies, which the stores below cannot change.
  const Step step = given_step;
  const Strip strip = given;
  for (int vector = 0; vector < strip.vectors; ++vector) {
    auto* const out = strip.at<Held<kType>>(step.result, vector);
    const Reach<const Stored<kType>> reach(step, strip, step.operands[0], vector);
    const int count = strip.lanes_in(vector);
    if (reach.is_off()) {
      std::memset(out, 0, kLanes * sizeof *out);
      continue;
    }
    if constexpr (kHasVectors<kType>) {
      Floats values = hn::Zero(kFloats);
      if (read_vector<kType>(step, reach, count, strip.cursors[step.operands[0]].safe_address, values)) {
        hn::Store(hn::BitCast(Tag<Held<kType>>(), values), Tag<Held<kType>>(), out);
        continue;
      }
    } else if (size_of(kType) == 8 && reach.is_dense() && step.guard != Varies::ByLane && count == kLanes) {
      std::memcpy(out, reach.first(), kLanes * sizeof(Stored<kType>));
      continue;
    }
    for (int lane = 0; lane < count; ++lane) out[lane] = reach.is_on(lane) ? decode<kType>(reach[lane]) : 0;
  }
}

/// Threads may scatter to one element at once, and then any of their values may stay.
template <class T>
HWY_INLINE void store_racing(T& element, T value) {
  // Xcode 16 has no std::atomic_ref.
  reinterpret_cast<std::atomic<T>&>(element).store(value, std::memory_order_relaxed);
}

/// Writes every other element, and leaves those between.
HWY_INLINE void store_alternate(Floats values, float* to, int count) {
  const Integers lanes = hn::Iota(kIntegers, 0);
  const auto is_even = hn::RebindMask(kFloats, hn::Not(hn::TestBit(lanes, hn::Set(kIntegers, 1))));
  for (int first = 0; first < 2 * count; first += kLanes) {
    const auto sources =
        hn::IndicesFromVec(kFloats, hn::ShiftRight<1>(hn::Add(lanes, hn::Set(kIntegers, first))));
    hn::BlendedStore(hn::TableLookupLanes(values, sources),
                     hn::And(is_even, hn::FirstN(kFloats, 2 * count - first)), kFloats, to + first);
  }
}

void write_parts(const Step& step, const Strip& strip) {
  const int64_t stride = step.lane_stride;
  const float* const values = strip.at<const float>(step.operands[0]);
  const int64_t pitch = strip.cursors[step.result].vector_step / size_of(DType::F32);
  float* const first = strip.at<float>(step.result);
  for (int vector = 0, vectors = strip.vectors; vector < vectors; ++vector) {
    float* const to = first + vector * pitch;
    if (kHasMasks<float> && kLanes == 16 && stride > 0) {
      store_alternate(hn::Load(kFloats, values + vector * kLanes), to, kLanes);
      continue;
    }
    PUMICE_UNROLLED
    for (int lane = 0; lane < kLanes; ++lane) to[lane * stride] = values[vector * kLanes + lane];
  }
}

template <DType kType>
void write(const Step& given_step, const Strip& given) {
  if constexpr (kType == DType::F32) {
    if (takes_parts(given_step, given)) return write_parts(given_step, given);
  }
  const Step step = given_step;
  const Strip strip = given;
  for (int vector = 0; vector < strip.vectors; ++vector) {
    const auto* const values = strip.at<const Held<kType>>(step.operands[0], vector);
    const Reach<Stored<kType>> reach(step, strip, step.result, vector);
    const int count = strip.lanes_in(vector);
    if (reach.is_off()) continue;
    if (reach.is_dense() && step.guard != Varies::ByLane && (!HWY_IS_TSAN || step.shift == Varies::Absent)) {
      if constexpr (kHasVectors<kType>) {
        const Floats held = hn::BitCast(kFloats, hn::Load(Tag<Held<kType>>(), values));
        store_first(narrow<kType>(held), StoredTag<kType>(), reach.first(), count);
        continue;
      } else if (size_of(kType) == 8 && count == kLanes) {
        std::memcpy(reach.first(), values, kLanes * sizeof(Stored<kType>));
        continue;
      }
    }
    if constexpr (kType == DType::F32 && kHasMasks<float> && kLanes == 16) {
      if (step.lane_stride == 2 && step.guard != Varies::ByLane && step.shift != Varies::ByLane) {
        store_alternate(hn::Load(kFloats, values), reach.first(), count);
        continue;
      }
    }
    if (step.guard == Varies::ByLane && hn::AllFalse(kIntegers, reach.lanes_on(count))) continue;
    for (int lane = 0; lane < count; ++lane) {
      if (reach.is_on(lane)) store_racing(reach[lane], encode<kType>(values[lane]));
    }
  }
}

template <class T>
void index(const Step& step, const Strip& strip) {
  for (int vector = 0; vector < strip.vectors; ++vector) {
    T* const HWY_RESTRICT out = strip.at<T>(step.result, vector);
    const auto first = static_cast<std::make_unsigned_t<T>>(strip.address(step.operands[0], vector));
    const auto stride = static_cast<std::make_unsigned_t<T>>(step.lane_stride);
    for (unsigned lane = 0; lane < kLanes; ++lane) out[lane] = static_cast<T>(first + lane * stride);
  }
}

void fault(const Step& step, const Strip& strip) {
  for (int vector = 0; vector < strip.vectors; ++vector) {
    const Integers condition =
        load_first(kIntegers, strip.at<const int32_t>(step.operands[0], vector), strip.lanes_in(vector));
    if (!hn::AllTrue(kIntegers, hn::Eq(condition, hn::Zero(kIntegers))))
      *strip.at<std::atomic<uint32_t>>(step.result) = *strip.at<const uint32_t>(step.operands[1], vector);
  }
}

}  // namespace

Step::Routine find_read(DType type) {
  return with_type(type, [](auto known) -> Step::Routine { return read<known()>; });
}
Step::Routine find_write(DType type) {
  return with_type(type, [](auto known) -> Step::Routine { return write<known()>; });
}
Step::Routine find_index(DType type) { return type == DType::I64 ? index<int64_t> : index<int32_t>; }
Step::Routine find_fault() { return fault; }

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(find_read);
HWY_EXPORT(find_write);
HWY_EXPORT(find_index);
HWY_EXPORT(find_fault);

Step::Routine read_routine(DType type) { return HWY_DYNAMIC_DISPATCH(find_read)(type); }
Step::Routine write_routine(DType type) { return HWY_DYNAMIC_DISPATCH(find_write)(type); }
Step::Routine index_routine(DType type) { return HWY_DYNAMIC_DISPATCH(find_index)(type); }
Step::Routine fault_routine() { return HWY_DYNAMIC_DISPATCH(find_fault)(); }

}  // namespace pumice::cpu::simd
#endif
