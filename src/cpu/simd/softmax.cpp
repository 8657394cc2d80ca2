#include "cpu/simd/softmax.h"

#include <algorithm>

#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/softmax.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/maths.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE void scale_results(const RunningSoftmax& softmax, int64_t row, Floats scale) {
  for (int64_t feature = 0; feature < softmax.features; ++feature) {
    float* const result = softmax.results + feature * softmax.pitch + row;
    hn::Store(hn::Mul(hn::Load(kFloats, result), scale), kFloats, result);
  }
}

}  // namespace

void soften_block(const RunningSoftmax& given, float* logits, const float* factors, int64_t columns) {
  const RunningSoftmax softmax = given;
  const int64_t end = columns * softmax.pitch;
  for (int64_t row = 0; row < softmax.rows; row += kLanes) {
    const Floats before = hn::Load(kFloats, softmax.largest + row);
    // Two chains, from either end. A NaN that they lose still shows in the total.
    Floats largest = before;
    Floats other = before;
    for (int64_t low = row, high = row + end - softmax.pitch; low <= high;
         low += softmax.pitch, high -= softmax.pitch) {
      largest = hn::Max(largest, hn::Load(kFloats, logits + low));
      other = hn::Max(other, hn::Load(kFloats, logits + high));
    }
    largest = hn::Max(largest, other);
    // A row that is masked so far has nothing to subtract.
    const Floats shift = hn::IfThenZeroElse(hn::Eq(largest, all(-INFINITY)), largest);
    Floats sum = hn::Zero(kFloats);
    for (int64_t at = row; at < end; at += softmax.pitch) {
      const Floats raised = exp_of_negative(hn::Sub(hn::Load(kFloats, logits + at), shift));
      sum = hn::Add(sum, raised);
      hn::Store(factors != nullptr ? hn::Mul(raised, hn::Load(kFloats, factors + at)) : raised, kFloats,
                logits + at);
    }
    const Floats shrink = exp_of_negative(hn::Sub(before, shift));
    hn::Store(largest, kFloats, softmax.largest + row);
    hn::Store(hn::MulAdd(hn::Load(kFloats, softmax.total + row), shrink, sum), kFloats, softmax.total + row);
    scale_results(softmax, row, shrink);
  }
}

RowSoftmax soften_along(float* logits, int64_t count) {
  std::fill(logits + count, logits + (count + kLanes - 1) / kLanes * kLanes, -INFINITY);
  // A NaN that this loses still shows in the total.
  Floats largest = all(-INFINITY);
  for (int64_t at = 0; at < count; at += kLanes) largest = hn::Max(largest, hn::LoadU(kFloats, logits + at));
  largest = hn::MaxOfLanes(kFloats, largest);
  const Floats shift = hn::IfThenZeroElse(hn::Eq(largest, all(-INFINITY)), largest);
  Floats sum = hn::Zero(kFloats);
  for (int64_t at = 0; at < count; at += kLanes) {
    const Floats raised = exp_of_negative(hn::Sub(hn::LoadU(kFloats, logits + at), shift));
    sum = hn::Add(sum, raised);
    hn::StoreU(raised, kFloats, logits + at);
  }
  return {hn::GetLane(largest), hn::GetLane(hn::SumOfLanes(kFloats, sum))};
}

void finish_rows(const RunningSoftmax& given) {
  const RunningSoftmax softmax = given;
  for (int64_t row = 0; row < softmax.rows; row += kLanes) {
    const Floats total = hn::Load(kFloats, softmax.total + row);
    const auto is_masked = hn::Eq(total, hn::Zero(kFloats));
    hn::Store(hn::IfThenZeroElse(is_masked, hn::Load(kFloats, softmax.largest + row)), kFloats,
              softmax.largest + row);
    hn::Store(hn::IfThenZeroElse(is_masked, log(total)), kFloats, softmax.total + row);
    scale_results(softmax, row, hn::IfThenZeroElse(is_masked, hn::Div(all(1), total)));
  }
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(soften_block);
HWY_EXPORT(soften_along);
HWY_EXPORT(finish_rows);

void soften(const RunningSoftmax& softmax, float* logits, const float* factors, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(soften_block)(softmax, logits, factors, columns);
}
RowSoftmax soften_row(float* logits, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(soften_along)(logits, count);
}
void finish(const RunningSoftmax& softmax) { HWY_DYNAMIC_DISPATCH(finish_rows)(softmax); }

}  // namespace pumice::cpu::simd
#endif
