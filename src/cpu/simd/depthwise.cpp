#include "cpu/simd/depthwise.h"

#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

/// `kCount` sums that share one factor of each term: `sum[i] += shared(term) * own(term, i)`.
template <int kCount, class Shared, class Own, class Store>
HWY_INLINE void add_terms(int64_t terms, const Shared& shared, const Own& own, const Store& store) {
  Floats sums[kCount];
  PUMICE_UNROLLED
  for (Floats& sum : sums) sum = hn::Zero(kFloats);
  for (int64_t term = 0; term < terms; ++term) {
    const Floats factor = hn::LoadU(kFloats, shared(term));
    PUMICE_UNROLLED
    for (int index = 0; index < kCount; ++index)
      sums[index] = hn::MulAdd(factor, hn::LoadU(kFloats, own(term, index)), sums[index]);
  }
  PUMICE_UNROLLED
  for (int index = 0; index < kCount; ++index) store(index, sums[index]);
}

/// Calls `work(first, count)` for groups that cover `total`, with `count` as a constant.
template <int kMost, class Work>
HWY_INLINE void in_groups(int64_t first, int64_t total, const Work& work) {
  for (; first + kMost <= total; first += kMost) work(first, std::integral_constant<int, kMost>());
  if constexpr (kMost > 1) in_groups<kMost - 1>(first, total, work);
}

}  // namespace

void filter_line(const PlaneLine& given) {
  const PlaneLine line = given;
  for (int64_t plane = 0; plane < line.planes; plane += kLanes) {
    in_groups<8>(0, line.length, [&](int64_t x, auto count) PUMICE_INLINED {
      const float* const window = line.pixels + x * line.stride + plane;
      add_terms<count()>(
          std::ssize(line.taps), [&](int64_t tap) { return line.weights + tap * line.pitch + plane; },
          [&](int64_t tap, int index) { return window + line.taps[tap] + index * line.stride; },
          [&](int index, Floats sum)
              PUMICE_INLINED { hn::StoreU(sum, kFloats, line.outputs + (x + index) * line.pitch + plane); });
    });
  }
}

void correlate_line(const PlaneLine& given) {
  const PlaneLine line = given;
  for (int64_t plane = 0; plane < line.planes; plane += kLanes) {
    in_groups<9>(0, std::ssize(line.taps), [&](int64_t tap, auto count) PUMICE_INLINED {
      add_terms<count()>(
          line.length, [&](int64_t x) { return line.outputs + x * line.pitch + plane; },
          [&](int64_t x, int index) {
            return line.pixels + plane + x * line.stride + line.taps[tap + index];
          },
          [&](int index, Floats sum) PUMICE_INLINED {
            float* const weight = line.weights + (tap + index) * line.pitch + plane;
            hn::StoreU(hn::Add(hn::LoadU(kFloats, weight), sum), kFloats, weight);
          });
    });
  }
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(filter_line);
HWY_EXPORT(correlate_line);

void filter_planes(const PlaneLine& line) { HWY_DYNAMIC_DISPATCH(filter_line)(line); }
void correlate_planes(const PlaneLine& line) { HWY_DYNAMIC_DISPATCH(correlate_line)(line); }

}  // namespace pumice::cpu::simd
#endif
