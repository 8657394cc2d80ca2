// Vectors of the dtypes that are narrower in memory than in registers.

#if defined(PUMICE_CPU_SIMD_NARROW_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PUMICE_CPU_SIMD_NARROW_H
#undef PUMICE_CPU_SIMD_NARROW_H
#else
#define PUMICE_CPU_SIMD_NARROW_H
#endif

#include "cpu/simd/elements.h"
#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {

/// Whether the processor converts float16 itself. Highway's stand-in does not round to nearest.
inline constexpr bool kConvertsFloat16 = HWY_ARCH_X86 ? kLanes >= 8 : HWY_ARCH_ARM_A64;

/// Whether `widen` and `narrow` serve this dtype.
template <DType kType>
inline constexpr bool kHasVectors = size_of(kType) <= 4 && (kType != DType::F16 || kConvertsFloat16);

template <DType kType>
using StoredTag = hn::Rebind<Stored<kType>, Tag<float>>;

/// Integers come as the bits of floats.
template <DType kType>
HWY_INLINE Floats widen(hn::Vec<StoredTag<kType>> stored) {
  if constexpr (size_of(kType) == 4) {
    return hn::BitCast(kFloats, stored);
  } else if constexpr (kType == DType::BF16) {
    return from_bfloat16(stored);
  } else if constexpr (kType == DType::F16) {
    return hn::PromoteTo(kFloats, hn::BitCast(hn::Rebind<hwy::float16_t, Tag<float>>(), stored));
  } else if constexpr (kType == DType::Bool) {
    return as_floats(hn::Min(hn::PromoteTo(kIntegers, stored), hn::Set(kIntegers, 1)));
  } else {
    return as_floats(hn::PromoteTo(kIntegers, stored));
  }
}

/// Only float16 is rounded here.
template <DType kType>
HWY_INLINE hn::Vec<StoredTag<kType>> narrow(Floats held) {
  constexpr StoredTag<kType> kTag;
  if constexpr (size_of(kType) == 4) {
    return hn::BitCast(kTag, held);
  } else if constexpr (kType == DType::BF16) {
    return to_bfloat16(held);
  } else if constexpr (kType == DType::F16) {
    return hn::BitCast(kTag, hn::DemoteTo(hn::Rebind<hwy::float16_t, Tag<float>>(), held));
  } else {
    return hn::BitCast(kTag,
                       hn::TruncateTo(hn::RebindToUnsigned<StoredTag<kType>>(), hn::BitCast(kWords, held)));
  }
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
