#include "cpu/simd/pairs.h"

#include "cpu/simd/instructions.h"
#include "cpu/simd/matrix_units.h"

#define PUMICE_DOT_PRODUCTS
#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/pairs.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

/// On x86, Highway adds both products to the first of its two sums.
template <class Narrow, class Sum>
struct Pairs {
  using Lane = Sum;
  static constexpr bool kIsCommon = false;

  static HWY_INLINE Vector<Sum> add_products(Vector<Sum> a, Vector<Sum> b, Vector<Sum> sum) {
    Vector<Sum> second = hn::Zero(Tag<Sum>());
    return hn::ReorderWidenMulAccumulate(Tag<Sum>(), hn::BitCast(Tag<Narrow>(), a),
                                         hn::BitCast(Tag<Narrow>(), b), sum, second);
  }
};

}  // namespace

std::optional<Multiplier> find_pair_multiplier([[maybe_unused]] DType operands) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // With VNNI this is one instruction, and without it two.
  if (operands >= DType::U8 && operands <= DType::I16)
    return multiplier_of<Pairs<int16_t, int32_t>>(DType::I16, 3);
#endif
#if HWY_ARCH_X86 && HWY_NATIVE_DOT_BF16
  if (operands == DType::BF16) return multiplier_of<Pairs<hwy::bfloat16_t, float>>(DType::BF16, 4);
#endif
  return std::nullopt;
}

void pair_rows(const void* values, void* pairs, int64_t count, int64_t width, DType packed) {
  const auto* from = static_cast<const uint32_t*>(values);
  auto* to = static_cast<uint32_t*>(pairs);
  // A bfloat16 is the high half of its float, and an integer the low half.
  const int raise = packed == DType::BF16 ? 0 : 16;
  for (int64_t row = 0; row < count; ++row, from += 2 * width, to += width) {
    for (int64_t column = 0; column < width; column += kLanes) {
      const auto first = hn::ShiftLeftSame(hn::Load(kWords, from + column), raise);
      const auto second = hn::ShiftLeftSame(hn::Load(kWords, from + width + column), raise);
      hn::Store(hn::Or(hn::ShiftRight<16>(first), second), kWords, to + column);
    }
  }
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(find_pair_multiplier);
HWY_EXPORT(pair_rows);

std::optional<Multiplier> pair_multiplier(DType operands) {
  if (operands == DType::BF16 && uses_matrix_units()) return matrix_unit_multiplier();
  return HWY_DYNAMIC_DISPATCH(find_pair_multiplier)(operands);
}

void pair_up(const void* values, void* pairs, int64_t count, int64_t width, DType packed) {
  HWY_DYNAMIC_DISPATCH(pair_rows)(values, pairs, count, width, packed);
}

}  // namespace pumice::cpu::simd
#endif
