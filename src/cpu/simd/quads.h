// Vectors of quads: how they are read from a band's planes, and how they become numbers.

#if defined(PUMICE_CPU_SIMD_QUADS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PUMICE_CPU_SIMD_QUADS_H
#undef PUMICE_CPU_SIMD_QUADS_H
#else
#define PUMICE_CPU_SIMD_QUADS_H
#endif

#include <algorithm>

#include "cpu/simd/fetcher.h"
#include "cpu/simd/narrow.h"
#include "cpu/simd/packed_rows.h"

#undef PUMICE_MULTIPLIES_BYTES
#define PUMICE_MULTIPLIES_BYTES (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {

using Bytes = Vector<uint8_t>;
using Words = Vector<uint32_t>;
inline constexpr Tag<uint8_t> kBytes;
inline constexpr uint32_t kEachByte = 0x01010101;

HWY_INLINE Bytes bytes_of(Words words) { return hn::BitCast(kBytes, words); }
HWY_INLINE Words low_bits_of_bytes(int bits) { return hn::Set(kWords, kEachByte * ((1U << bits) - 1)); }

/// A vector of `value_of(first)`, `value_of(first + 1)` and so on, made in registers.
template <class D, class ValueOf>
HWY_INLINE hn::Vec<D> collect(D tag, const ValueOf& value_of, int first = 0) {
  constexpr int kCount = hn::MaxLanes(D());
  if constexpr (kCount * sizeof(hn::TFromD<D>) > 16) {
    return hn::Combine(tag, collect(hn::Half<D>(), value_of, first + kCount / 2),
                       collect(hn::Half<D>(), value_of, first));
  } else {
    hn::Vec<D> lanes = hn::Zero(tag);
    PUMICE_UNROLLED
    for (int lane = 0; lane < kCount; ++lane) lanes = hn::InsertLane(lanes, lane, value_of(first + lane));
    return lanes;
  }
}

/// Where a vector's rows are in a plane. The spare lanes repeat the last row.
class RowsOfPlane {
 public:
  RowsOfPlane(const CodePlane& plane, int64_t first_row, int64_t rows) {
    for (int lane = 0; lane < kLanes; ++lane)
      rows_[lane] = plane.first + std::min(first_row + lane, rows - 1) * plane.row_pitch;
  }

  HWY_INLINE void load_four(int64_t byte, Floats* out) const {
    load_transposed(
        [&](int lane) PUMICE_INLINED { return reinterpret_cast<const float*>(rows_[lane] + byte); }, out);
  }
  HWY_INLINE void load(int64_t byte, int words, Floats* out) const {
    int word = 0;
    for (; word + 4 <= words; word += 4) load_four(byte + 4 * word, out + word);
    for (; word < words; ++word) out[word] = load_one<DType::F32>(word, byte);
  }
  template <DType kType>
  HWY_INLINE Floats load_one(int64_t index, int64_t first_byte = 0) const {
    const auto stored = [&](int lane) PUMICE_INLINED {
      Stored<kType> value;
      std::memcpy(&value, rows_[lane] + first_byte + index * size_of(kType), sizeof value);
      return value;
    };
    if constexpr (kHasVectors<kType>) {
      return widen<kType>(collect(StoredTag<kType>(), stored));
    } else {
      return collect(kFloats, [&](int lane) PUMICE_INLINED { return decode<kType>(stored(lane)); });
    }
  }

 private:
  const uint8_t* rows_[kLanes];
};

/// Calls `take(quad_at, sources, first)` for each four words of a vector of rows. Quads are indexed a word at
/// a time, and `first` is the number of their block's first.
template <int kBits, bool kHasHigh, class Take>
HWY_INLINE void visit_quads(const Codes& codes, int64_t row, const Take& take) {
  constexpr int kFields = 8 / kBits;
  const CodeLayout layout = codes.layout;
  const auto quads = static_cast<int>(layout.sources.size());
  const Words flip = hn::Set(kWords, layout.flipped_bits);
  const Words high_mask = low_bits_of_bytes(layout.high_bits);
  const RowsOfPlane lows(codes.low, row, codes.rows);
  const RowsOfPlane highs(codes.high, row, codes.rows);
  const int64_t block_pitch = codes.low.block_pitch;
  const int64_t block_bytes = quads * kBits / 2;
  const int64_t end = codes.blocks * quads;
  const intptr_t ahead = codes.ahead + row * codes.blocks * block_pitch;
  Floats high_words[kHasHigh ? CodeLayout::kMostHighWords : 1];

  // With a loop for the blocks too, the compiler would work out each row's address afresh for each.
  for (int64_t first = 0, own_quad = 0, byte = 0, high_byte = 0; first < end;) {
    if (kHasHigh && own_quad == 0) {
      highs.load(high_byte, quads * layout.high_bits / 8, high_words);
      high_byte += codes.high.block_pitch;
    }
    PUMICE_UNROLLED
    for (int line = 0; line <= kLanes / 4; ++line)
      Fetcher::fetch(ahead + byte * kLanes + line * Fetcher::kLine);
    Floats words[4];
    lows.load_four(byte, words);
    const CodeLayout::Source* const sources = &layout.sources[own_quad];
    const auto quad_at = [&](int index) PUMICE_INLINED {
      Words own = hn::Xor(hn::BitCast(kWords, words[index / kFields]), flip);
      if (index % kFields > 0) own = hn::ShiftRightSame(own, index % kFields * kBits);
      if (kBits < 8) own = hn::And(own, low_bits_of_bytes(kBits));
      if constexpr (kHasHigh) {
        Words more = hn::Shr(hn::BitCast(kWords, high_words[sources[index].high_word]),
                             hn::Set(kWords, sources[index].high_shift));
        if (layout.has_adjacent_high_bits)
          more = hn::Mul(hn::And(more, hn::Set(kWords, 15)), hn::Set(kWords, 0x204081));
        own = hn::Or(own, hn::ShiftLeft<kBits>(hn::And(more, high_mask)));
      }
      return own;
    };
    take(quad_at, sources, first);
    byte += 16;
    if (own_quad += 4 * kFields; own_quad < quads) continue;
    own_quad = 0;
    first += quads;
    byte += block_pitch - block_bytes;
  }
}

/// Gives `choose.operator()<kBits, kHasHigh>()` for the layout.
template <class Choose>
auto for_layout(const CodeLayout& layout, Choose choose) {
  const bool has_high = layout.high_bits > 0;
  if (layout.low_bits == 8) return choose.template operator()<8, false>();
  if (layout.low_bits == 4)
    return has_high ? choose.template operator()<4, true>() : choose.template operator()<4, false>();
  return has_high ? choose.template operator()<2, true>() : choose.template operator()<2, false>();
}

HWY_INLINE Bytes repeated(const uint8_t* sixteen) { return hn::LoadDup128(kBytes, sixteen); }

/// Makes floats of centred codes. Each goes to the top of its lane, so they come out kFactor times too large.
class CountedLevels {
 public:
  static constexpr float kFactor = 1 << 24;

  explicit CountedLevels(const Band& band) : centre_(hn::Set(kBytes, band.centre)) {
    for (int byte = 0; byte < 3; ++byte) {
      HWY_ALIGN uint8_t order[16];
      for (int place = 0; place < 16; ++place) order[place] = place % 4 == 3 ? place - 3 + byte : 0x80;
      to_top_[byte] = repeated(order);
    }
  }

  HWY_INLINE void operator()(Words codes, Floats* out) const {
    const Words quads = hn::BitCast(kWords, hn::Sub(bytes_of(codes), centre_));
    PUMICE_UNROLLED
    for (int byte = 0; byte < 3; ++byte)
      out[byte] = hn::ConvertTo(
          kFloats, hn::BitCast(kIntegers, hn::TableLookupBytesOr0(bytes_of(quads), to_top_[byte])));
    out[3] = hn::ConvertTo(kFloats, hn::BitCast(kIntegers, hn::And(quads, hn::Set(kWords, 0xff000000))));
  }

 private:
  Bytes centre_;
  Bytes to_top_[3];
};

/// Looks up 4-bit codes, in a table for each byte of the levels.
class ListedLevels {
 public:
  static constexpr float kFactor = 1;

  explicit ListedLevels(const Band& band) {
    HWY_ALIGN uint8_t entries[16];
    for (int byte = 0; byte < 4; ++byte) {
      for (int code = 0; code < 16; ++code)
        entries[code] = reinterpret_cast<const uint8_t*>(band.levels + code)[byte];
      tables_[byte] = repeated(entries);
    }
    for (int place = 0; place < 16; ++place) entries[place] = place % 4 * 4 + place / 4;
    turn_ = repeated(entries);
  }

  HWY_INLINE void operator()(Words quads, Floats* out) const {
    constexpr Tag<uint16_t> kPairs;
    const Bytes codes = hn::TableLookupBytes(bytes_of(quads), turn_);
    Bytes parts[4];
    PUMICE_UNROLLED
    for (int byte = 0; byte < 4; ++byte) parts[byte] = hn::TableLookupBytes(tables_[byte], codes);
    const auto join = [&](Bytes lows, Bytes highs, Floats* two) PUMICE_INLINED {
      const auto low = hn::BitCast(kPairs, lows);
      const auto high = hn::BitCast(kPairs, highs);
      two[0] = hn::BitCast(kFloats, hn::InterleaveLower(kPairs, low, high));
      two[1] = hn::BitCast(kFloats, hn::InterleaveUpper(kPairs, low, high));
    };
    join(hn::InterleaveLower(kBytes, parts[0], parts[1]), hn::InterleaveLower(kBytes, parts[2], parts[3]),
         out);
    join(hn::InterleaveUpper(kBytes, parts[0], parts[1]), hn::InterleaveUpper(kBytes, parts[2], parts[3]),
         out + 2);
  }

 private:
  Bytes tables_[4];
  Bytes turn_;
};

/// A vector of rows' scales and offsets, for codes as they are in quads.
struct Factors {
  HWY_INLINE Factors(const Band& band, int32_t group, int64_t row)
      : scales(hn::LoadU(kFloats, band.scales + group * band.width + row)),
        offsets(hn::MulAdd(scales, all(band.base_level + band.centre),
                           hn::LoadU(kFloats, band.offsets + group * band.width + row))) {}
  HWY_INLINE Factors(const Band& band, Floats own)
      : scales(own), offsets(hn::Mul(own, all(band.base_level + band.centre))) {}

  /// `total`, plus what a span adds whose levels' products make `sum`.
  HWY_INLINE Floats add(Floats sum, const SampleSpan& span, Floats total) const {
    return hn::MulAdd(hn::MulAdd(sum, scales, hn::Mul(offsets, all(span.sum))), all(span.scale), total);
  }

  Floats scales;
  Floats offsets;
};

#if PUMICE_MULTIPLIES_BYTES

using Shorts = Vector<int16_t>;

// Highway has these only from release 1.0.6.
#if HWY_TARGET == HWY_AVX2
HWY_INLINE Shorts pair_products(Words codes, Integers bytes) {
  return {_mm256_maddubs_epi16(codes.raw, bytes.raw)};
}
HWY_INLINE Integers pair_sums(Shorts sums) { return {_mm256_madd_epi16(sums.raw, _mm256_set1_epi16(1))}; }
#else
HWY_INLINE Shorts pair_products(Words codes, Integers bytes) {
  return {_mm512_maddubs_epi16(codes.raw, bytes.raw)};
}
HWY_INLINE Integers pair_sums(Shorts sums) { return {_mm512_madd_epi16(sums.raw, _mm512_set1_epi16(1))}; }
#endif

HWY_INLINE Integers all_quads(const int8_t* four) {
  int32_t word;
  std::memcpy(&word, four, sizeof word);
  return hn::Set(kIntegers, word);
}

#endif

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
