// Products of a packed band with many samples, for which it is unpacked once.

#include "cpu/simd/packed_rows.h"

#include <algorithm>

#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/packed_rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/quads.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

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

#if PUMICE_MULTIPLIES_BYTES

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
HWY_EXPORT(has_byte_products);
HWY_EXPORT(round_spans);
HWY_EXPORT(multiply_band_by_bytes);

bool multiplies_bytes() { return HWY_DYNAMIC_DISPATCH(has_byte_products)(); }
void round_to_bytes(std::span<const float> sample, int64_t span_length, int8_t* bytes, SampleSpan* spans) {
  HWY_DYNAMIC_DISPATCH(round_spans)(sample, span_length, bytes, spans);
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
