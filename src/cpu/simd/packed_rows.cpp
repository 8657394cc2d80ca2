#include "cpu/simd/packed_rows.h"

#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/packed_rows.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

using graph::PackedProduct;

template <class Byte>
HWY_INLINE Integers widened(const uint8_t* bytes) {
  return hn::PromoteTo(kIntegers,
                       hn::LoadU(hn::Rebind<Byte, Tag<float>>(), reinterpret_cast<const Byte*>(bytes)));
}

/// The entries of a table of 16.
HWY_INLINE Floats look_up(const float* table, Integers codes) {
  const auto within = hn::IndicesFromVec(kFloats, hn::And(codes, hn::Set(kIntegers, kLanes - 1)));
  Floats found = hn::TableLookupLanes(hn::LoadU(kFloats, table), within);
  PUMICE_UNROLLED
  for (int first = kLanes; first < 16; first += kLanes) {
    found = hn::IfThenElse(hn::RebindMask(kFloats, hn::Lt(codes, hn::Set(kIntegers, first))), found,
                           hn::TableLookupLanes(hn::LoadU(kFloats, table + first), within));
  }
  return found;
}

template <int kBits, bool kHasHigh, PackedProduct::Levels kLevels>
struct Codes {
  static constexpr int kFields = 8 / kBits;

  template <int kRows, int kSamples>
  static HWY_NOINLINE void multiply(const PackedRows& given, int64_t first_row, int64_t first_sample) {
    const PackedRows some = given;
    const uint8_t* const low = some.low + first_row * some.low_pitch;
    const uint8_t* const high = some.high + first_row * some.high_pitch;
    const float* const scales = some.scales + first_row * some.groups;
    const float* const offsets = some.offsets + first_row * some.groups;
    const float* const input = some.input + first_sample * some.input_pitch;
    const Integers high_mask = hn::Set(kIntegers, ((1 << some.format.high_bits) - 1) << kBits);
    Floats sums[kRows][kSamples];
    PUMICE_UNROLLED
    for (int index = 0; index < kRows * kSamples; ++index)
      sums[index / kSamples][index % kSamples] = hn::Zero(kFloats);

    for (size_t first = 0; first < some.pieces.size(); first += kFields) {
      const PackedPiece* const pieces = &some.pieces[first];
      PUMICE_UNROLLED
      for (int row = 0; row < kRows; ++row) {
        const uint8_t* const own = low + row * some.low_pitch + pieces->low_byte;
        hwy::Prefetch(own + kRows * some.low_pitch);
        PUMICE_UNROLLED
        for (int lane = 0; lane < PackedProduct::kPiece; lane += kLanes) {
          const Integers bytes =
              widened<std::conditional_t<kLevels == PackedProduct::Signed, int8_t, uint8_t>>(own + lane);
          PUMICE_UNROLLED
          for (int field = 0; field < kFields; ++field) {
            const PackedPiece& piece = pieces[field];
            Integers codes = field == 0 ? bytes : hn::ShiftRightSame(bytes, field * kBits);
            if (field + 1 < kFields) codes = hn::And(codes, hn::Set(kIntegers, (1 << kBits) - 1));
            if constexpr (kHasHigh) {
              const Integers more = widened<uint8_t>(high + row * some.high_pitch + piece.high_byte + lane);
              codes =
                  hn::OrAnd(codes, hn::Shr(hn::ShiftLeft<kBits>(more), hn::Set(kIntegers, piece.high_shift)),
                            high_mask);
            }
            const Floats levels = kLevels == PackedProduct::Listed ? look_up(some.levels, codes)
                                                                   : hn::ConvertTo(kFloats, codes);
            const int64_t group = row * some.groups + piece.group;
            const Floats weights = hn::MulAdd(levels, all(scales[group]), all(offsets[group]));
            PUMICE_UNROLLED
            for (int sample = 0; sample < kSamples; ++sample) {
              const float* const factors = input + sample * some.input_pitch + piece.first_element + lane;
              sums[row][sample] = hn::MulAdd(weights, hn::LoadU(kFloats, factors), sums[row][sample]);
            }
          }
        }
      }
    }
    PUMICE_UNROLLED
    for (int index = 0; index < kRows * kSamples; ++index) {
      const int row = index / kSamples;
      const int sample = index % kSamples;
      some.sums[(first_sample + sample) * some.sums_pitch + first_row + row] =
          hn::GetLane(hn::SumOfLanes(kFloats, sums[row][sample]));
    }
  }

  template <int kSamples>
  static void multiply_rows(const PackedRows& some, int64_t first_sample) {
    constexpr int kRows = std::min(4, kRegisters / 2 / kSamples);
    int64_t row = 0;
    for (; row + kRows <= some.rows; row += kRows) multiply<kRows, kSamples>(some, row, first_sample);
    for (; row < some.rows; ++row) multiply<1, kSamples>(some, row, first_sample);
  }

  static void multiply_all(const PackedRows& some) {
    int64_t sample = 0;
    for (; sample + 4 <= some.samples; sample += 4) multiply_rows<4>(some, sample);
    for (; sample + 2 <= some.samples; sample += 2) multiply_rows<2>(some, sample);
    if (sample < some.samples) multiply_rows<1>(some, sample);
  }
};

}  // namespace

void multiply_packed_rows(const PackedRows& some) {
  using enum PackedProduct::Levels;
  const PackedProduct& format = some.format;
  const bool has_high = format.high_bits > 0;
  if (format.levels == Listed) return Codes<4, false, Listed>::multiply_all(some);
  if (format.levels == Signed) return Codes<8, false, Signed>::multiply_all(some);
  if (format.low_bits == 8) return Codes<8, false, Unsigned>::multiply_all(some);
  if (format.low_bits == 4 && has_high) return Codes<4, true, Unsigned>::multiply_all(some);
  if (format.low_bits == 4) return Codes<4, false, Unsigned>::multiply_all(some);
  if (has_high) return Codes<2, true, Unsigned>::multiply_all(some);
  return Codes<2, false, Unsigned>::multiply_all(some);
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(multiply_packed_rows);

void multiply_packed(const PackedRows& some) { HWY_DYNAMIC_DISPATCH(multiply_packed_rows)(some); }

}  // namespace pumice::cpu::simd
#endif
