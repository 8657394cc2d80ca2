#include "cpu/simd/packed_rows.h"

#include <algorithm>

#include "cpu/simd/fetcher.h"
#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/packed_rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/narrow.h"

#undef PUMICE_MULTIPLIES_BYTES
#define PUMICE_MULTIPLIES_BYTES (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

using Bytes = Vector<uint8_t>;
using Words = Vector<uint32_t>;
constexpr Tag<uint8_t> kBytes;
constexpr uint32_t kEachByte = 0x01010101;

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

template <int kBits, bool kHasHigh>
void unpack(const Codes& codes, int64_t width, Quad* out) {
  for (int64_t row = 0; row < width; row += kLanes) {
    visit_quads<kBits, kHasHigh>(
        codes, row, [&](const auto& quad_at, const auto* sources, int64_t first) PUMICE_INLINED {
          PUMICE_UNROLLED
          for (int index = 0; index < 32 / kBits; ++index)
            hn::StoreU(quad_at(index), kWords, out + (first + sources[index].quad) * width + row);
        });
  }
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

template <class Levels>
void expand(const Quad* first_quad, const Band& given, float* panels, int64_t panel_width) {
  const Band band = given;
  const Levels levels_of(band);
  const int64_t depth = 4 * band.span_quads * std::ssize(band.span_groups);
  for (int64_t row = 0; row < band.width; row += kLanes) {
    const Quad* quads = first_quad + row;
    float* out = panels + row / panel_width * panel_width * depth + row % panel_width;
    for (const int32_t group : band.span_groups) {
      const Factors factors(band, group, row);
      const Floats scales = hn::Mul(factors.scales, all(1 / Levels::kFactor));
      for (int quad = 0; quad < band.span_quads; ++quad, quads += band.width) {
        Floats levels[4];
        levels_of(hn::LoadU(kWords, quads), levels);
        PUMICE_UNROLLED
        for (int k = 0; k < 4; ++k, out += panel_width)
          hn::StoreU(hn::MulAdd(levels[k], scales, factors.offsets), kFloats, out);
      }
    }
  }
}

/// Sums the products of a span's quads with a sample of floats.
template <class Levels>
class FloatDot {
 public:
  explicit FloatDot(const Band& band) : levels_of_(band) {}

  /// `visit(add)` calls `add(codes, quad, count)` for each, with the count of those before it.
  template <class Visit>
  HWY_INLINE Floats operator()(const void* sample, const Visit& visit) const {
    Floats chains[4]{all(0), all(0), all(0), all(0)};
    visit([&](Words codes, int64_t quad, int /*count*/) PUMICE_INLINED {
      Floats levels[4];
      levels_of_(codes, levels);
      PUMICE_UNROLLED
      for (int k = 0; k < 4; ++k)
        chains[k] = hn::MulAdd(levels[k], all(static_cast<const float*>(sample)[4 * quad + k]), chains[k]);
    });
    return hn::Mul(hn::Add(hn::Add(chains[0], chains[1]), hn::Add(chains[2], chains[3])),
                   all(1 / Levels::kFactor));
  }

 private:
  Levels levels_of_;
};

/// The codes go from memory to the sums in registers. Four words hold `kSpans` spans.
template <int kBits, bool kHasHigh, int kSpans, class Dot>
void multiply_directly(const Codes& codes, const Band& given, const StoredScales* stored,
                       const Samples& given_sample, float* sums) {
  constexpr int kSpanQuads = 32 / kBits / kSpans;
  const Band band = given;
  const Samples sample = given_sample;
  const Dot dot(band);
  const bool are_halves = stored != nullptr && stored->type == DType::F16;
  const int64_t step = stored != nullptr ? stored->plane.block_pitch / size_of(stored->type) : 0;
  for (int64_t row = 0; row < codes.rows; row += kLanes) {
    const RowsOfPlane scales(stored != nullptr ? stored->plane : codes.low, row, codes.rows);
    const auto factors_of = [&](int32_t group) PUMICE_INLINED {
      if (stored == nullptr) return Factors(band, group, row);
      return Factors(band, are_halves ? scales.load_one<DType::F16>(group * step)
                                      : scales.load_one<DType::F32>(group * step));
    };
    Floats total = all(0);
    visit_quads<kBits, kHasHigh>(
        codes, row, [&](const auto& quad_at, const auto* sources, int64_t first) PUMICE_INLINED {
          PUMICE_UNROLLED
          for (int own = 0; own < kSpans; ++own) {
            const uint64_t span = static_cast<uint64_t>(first + sources[own].quad) / kSpanQuads;
            const Floats sum = dot(sample.elements, [&](const auto& add) PUMICE_INLINED {
              PUMICE_UNROLLED
              for (int quad = 0; quad < kSpanQuads; ++quad)
                add(quad_at(quad * kSpans + own), static_cast<int64_t>(span * kSpanQuads) + quad, quad);
            });
            total = factors_of(band.span_groups[span]).add(sum, sample.spans[span], total);
          }
        });
    hn::StoreU(total, kFloats, sums + row);
  }
}

template <int kBits, bool kHasHigh, class Dot>
auto direct_kernel(const Band& band) {
  constexpr int kFields = 8 / kBits;
  return band.span_quads == 4 ? multiply_directly<kBits, kHasHigh, kFields, Dot> : multiply_directly < kBits,
         kHasHigh, kHasHigh ? kFields : 1, Dot > ;
}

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

/// Likewise for bytes. The sums are widened after each `kQuadsInShorts`.
template <int kQuadsInShorts>
struct ByteDot {
  explicit ByteDot(const Band& /*band*/) {}

  template <class Visit>
  HWY_INLINE Floats operator()(const void* sample, const Visit& visit) const {
    Integers sum = hn::Zero(kIntegers);
    Shorts products = hn::Zero(Tag<int16_t>());
    visit([&](Words codes, int64_t quad, int count) PUMICE_INLINED {
      if (count > 0 && count % kQuadsInShorts == 0) sum = hn::Add(sum, pair_sums(products));
      if (count % kQuadsInShorts == 0) products = hn::Zero(Tag<int16_t>());
      products =
          hn::Add(products, pair_products(codes, all_quads(static_cast<const int8_t*>(sample) + 4 * quad)));
    });
    return hn::ConvertTo(kFloats, hn::Add(sum, pair_sums(products)));
  }
};

template <int kSpanQuads, int kSamples>
HWY_NOINLINE void multiply_byte_tile(const Quad* first_quad, const Band& given, const int8_t* bytes,
                                     const SampleSpan* spans, float* sums) {
  const Band band = given;
  const int64_t span_count = std::ssize(band.span_groups);
  const int64_t length = 4 * kSpanQuads * span_count;
  for (int64_t row = 0; row < band.width; row += 2 * kLanes) {
    const Quad* quads = first_quad + row;
    Floats totals[kSamples][2];
    PUMICE_UNROLLED
    for (int index = 0; index < 2 * kSamples; ++index)
      totals[index / 2][index % 2] =
          hn::LoadU(kFloats, sums + index / 2 * band.width + row + index % 2 * kLanes);
    for (int64_t span = 0; span < span_count; ++span) {
      Shorts products[kSamples][2];
      PUMICE_UNROLLED
      for (int index = 0; index < 2 * kSamples; ++index)
        products[index / 2][index % 2] = hn::Zero(Tag<int16_t>());
      // Unrolled, the integer sums are reordered until they spill.
      _Pragma("GCC unroll 1") for (int quad = 0; quad < kSpanQuads; ++quad, quads += band.width) {
        const Words codes[2]{hn::LoadU(kWords, quads), hn::LoadU(kWords, quads + kLanes)};
        PUMICE_UNROLLED
        for (int sample = 0; sample < kSamples; ++sample) {
          const Integers four = all_quads(bytes + sample * length + 4 * (span * kSpanQuads + quad));
          PUMICE_UNROLLED
          for (int half = 0; half < 2; ++half)
            products[sample][half] = hn::Add(products[sample][half], pair_products(codes[half], four));
        }
      }
      PUMICE_UNROLLED
      for (int half = 0; half < 2; ++half) {
        const Factors factors(band, band.span_groups[span], row + half * kLanes);
        PUMICE_UNROLLED
        for (int sample = 0; sample < kSamples; ++sample) {
          const Floats sum = hn::ConvertTo(kFloats, pair_sums(products[sample][half]));
          totals[sample][half] = factors.add(sum, spans[sample * span_count + span], totals[sample][half]);
        }
      }
    }
    PUMICE_UNROLLED
    for (int index = 0; index < 2 * kSamples; ++index)
      hn::StoreU(totals[index / 2][index % 2], kFloats,
                 sums + index / 2 * band.width + row + index % 2 * kLanes);
  }
}

template <int kSpanQuads>
void multiply_bytes(const Quad* quads, const Band& band, const int8_t* bytes, const SampleSpan* spans,
                    int64_t samples, float* sums) {
  const int64_t span_count = std::ssize(band.span_groups);
  for (int64_t sample = 0; sample < samples;) {
    const bool has_four = sample + 4 <= samples;
    (has_four ? multiply_byte_tile<kSpanQuads, 4>
              : multiply_byte_tile<kSpanQuads, 1>)(quads, band, bytes + sample * 4 * kSpanQuads * span_count,
                                                   spans + sample * span_count, sums + sample * band.width);
    sample += has_four ? 4 : 1;
  }
}

#endif

}  // namespace

void unpack_band(const Codes& codes, int64_t width, Quad* quads) {
  for_layout(codes.layout, []<int kBits, bool kHasHigh>() { return unpack<kBits, kHasHigh>; })(codes, width,
                                                                                               quads);
}

void expand_band(const Quad* quads, const Band& band, float* panels, int64_t panel_width) {
  (band.levels != nullptr ? expand<ListedLevels> : expand<CountedLevels>)(quads, band, panels, panel_width);
}

void multiply_band(const Codes& codes, const Band& band, const StoredScales* stored, const Samples& sample,
                   float* sums) {
  const auto choose = [&]<int kBits, bool kHasHigh>() {
#if PUMICE_MULTIPLIES_BYTES
    if constexpr (kBits < 8) {
      if (sample.are_bytes)
        return direct_kernel<kBits, kHasHigh, ByteDot<kHasHigh && kBits == 4 ? 2 : 16>>(band);
    }
#endif
    if (band.levels != nullptr) return direct_kernel<4, false, FloatDot<ListedLevels>>(band);
    return direct_kernel<kBits, kHasHigh, FloatDot<CountedLevels>>(band);
  };
  for_layout(codes.layout, choose)(codes, band, stored, sample, sums);
}

bool has_byte_products() { return PUMICE_MULTIPLIES_BYTES; }

void round_spans(std::span<const float> sample, int64_t span_length, int8_t* bytes, SampleSpan* spans) {
  constexpr hn::CappedTag<float, 8> kFew;
  constexpr hn::Rebind<int8_t, decltype(kFew)> kFewBytes;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(kFew));
  for (int64_t first = 0; first < std::ssize(sample); first += span_length, ++spans) {
    auto largest = hn::Zero(kFew);
    for (int64_t k = first; k < first + span_length; k += kCount)
      largest = hn::Max(largest, hn::Abs(hn::LoadU(kFew, &sample[k])));
    const auto scale =
        hn::Div(hn::Max(hn::MaxOfLanes(kFew, largest), hn::Set(kFew, 1e-30F)), hn::Set(kFew, 127));
    const auto inverse = hn::Div(hn::Set(kFew, 1), scale);
    // This carries a NaN or an infinity to the results.
    auto sum = hn::Zero(kFew);
    for (int64_t k = first; k < first + span_length; k += kCount) {
      const auto levels = hn::Round(hn::Mul(hn::LoadU(kFew, &sample[k]), inverse));
      sum = hn::Add(sum, levels);
      hn::StoreU(hn::DemoteTo(kFewBytes, hn::NearestInt(levels)), kFewBytes, bytes + k);
    }
    *spans = {hn::GetLane(scale), hn::GetLane(hn::SumOfLanes(kFew, sum))};
  }
}

void multiply_band_by_bytes([[maybe_unused]] const Quad* quads, [[maybe_unused]] const Band& band,
                            [[maybe_unused]] const Samples& samples, [[maybe_unused]] int64_t count,
                            [[maybe_unused]] float* sums) {
#if PUMICE_MULTIPLIES_BYTES
  const auto chosen = band.span_quads == 8   ? multiply_bytes<8>
                      : band.span_quads == 4 ? multiply_bytes<4>
                                             : multiply_bytes<2>;
  chosen(quads, band, static_cast<const int8_t*>(samples.elements), samples.spans, count, sums);
#endif
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(unpack_band);
HWY_EXPORT(expand_band);
HWY_EXPORT(multiply_band);
HWY_EXPORT(has_byte_products);
HWY_EXPORT(round_spans);
HWY_EXPORT(multiply_band_by_bytes);

bool multiplies_bytes() { return HWY_DYNAMIC_DISPATCH(has_byte_products)(); }
void round_to_bytes(std::span<const float> sample, int64_t span_length, int8_t* bytes, SampleSpan* spans) {
  HWY_DYNAMIC_DISPATCH(round_spans)(sample, span_length, bytes, spans);
}
void multiply_codes(const Codes& codes, const Band& band, const StoredScales* stored, const Samples& sample,
                    float* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_band)(codes, band, stored, sample, sums);
}
void unpack_quads(const Codes& codes, int64_t width, Quad* quads) {
  HWY_DYNAMIC_DISPATCH(unpack_band)(codes, width, quads);
}
void expand_quads(const Quad* quads, const Band& band, float* panels, int64_t panel_width) {
  HWY_DYNAMIC_DISPATCH(expand_band)(quads, band, panels, panel_width);
}
void multiply_quads(const Quad* quads, const Band& band, const Samples& samples, int64_t count, float* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_band_by_bytes)(quads, band, samples, count, sums);
}

}  // namespace pumice::cpu::simd
#endif
