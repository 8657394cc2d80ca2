// Products of a packed band with one sample.

#include "cpu/simd/packed_rows.h"
#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/packed_dots.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/quads.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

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

#if PUMICE_MULTIPLIES_BYTES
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
#endif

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

}  // namespace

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

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(multiply_band);

void multiply_codes(const Codes& codes, const Band& band, const StoredScales* stored, const Samples& sample,
                    float* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_band)(codes, band, stored, sample, sums);
}

}  // namespace pumice::cpu::simd
#endif
