#include "cpu/simd/multiply.h"

#include "cpu/simd/elements.h"
#include "cpu/simd/pairs.h"
#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/multiply.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

template <class T>
struct Plain {
  using Lane = T;
  static constexpr bool kIsCommon = std::is_same_v<T, float>;

  static HWY_INLINE Vector<T> add_products(Vector<T> a, Vector<T> b, Vector<T> sum) {
    return multiply_add(a, b, sum);
  }
};

}  // namespace

Multiplier find_multiplier(DType type) {
  return with_arithmetic_type(type, [&]<class T>(T) { return multiplier_of<Plain<T>>(type, 2); });
}

int64_t spin(int64_t rounds) {
  constexpr int kChains = kRegisters * 3 / 4;
  // Through a volatile, so that the compiler can neither merge the chains nor drop them.
  volatile float opaque = 1;
  Floats chains[kChains];
  PUMICE_UNROLLED
  for (Floats& chain : chains) chain = all(opaque);
  const Floats one = all(opaque);
  for (int64_t round = 0; round < rounds; ++round) {
    PUMICE_UNROLLED
    for (Floats& chain : chains) chain = hn::MulAdd(chain, one, one);
  }
  PUMICE_UNROLLED
  for (const Floats& chain : chains) opaque = hn::GetLane(chain);
  return 2 * rounds * kChains * kLanes;
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(find_multiplier);
HWY_EXPORT(spin);

Multiplier multiplier(DType operands) {
  if (const std::optional<Multiplier> of_pairs = pair_multiplier(operands)) return *of_pairs;
  return HWY_DYNAMIC_DISPATCH(find_multiplier)(arithmetic_type(operands));
}

int64_t exercise_multiply_adds(int64_t rounds) { return HWY_DYNAMIC_DISPATCH(spin)(rounds); }

}  // namespace pumice::cpu::simd
#endif
