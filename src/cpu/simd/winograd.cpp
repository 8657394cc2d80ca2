#include "cpu/simd/winograd.h"

#include <array>

#include "cpu/simd/targets.h"
#include "graph/winograd_points.h"

#define HWY_TARGET_INCLUDE "cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats times(double factor, Floats x) { return hn::Mul(all(static_cast<float>(factor)), x); }
/// `rest + factor * x`.
HWY_INLINE Floats plus(Floats rest, double factor, Floats x) {
  return hn::MulAdd(all(static_cast<float>(factor)), x, rest);
}

/// At 0, 1, -1 and infinity.
struct TwoByTwo {
  static constexpr int kOutputs = 2;

  static HWY_INLINE void pixels(const Floats* d, Floats* p) {
    p[0] = hn::Sub(d[0], d[2]);
    p[1] = hn::Add(d[1], d[2]);
    p[2] = hn::Sub(d[2], d[1]);
    p[3] = hn::Sub(d[3], d[1]);
  }
  static HWY_INLINE void taps(const Floats* g, Floats* p) {
    const Floats ends = times(0.5, hn::Add(g[0], g[2]));
    p[0] = g[0];
    p[1] = plus(ends, 0.5, g[1]);
    p[2] = plus(ends, -0.5, g[1]);
    p[3] = g[2];
  }
  static HWY_INLINE void outputs(const Floats* p, Floats* y) {
    y[0] = hn::Add(p[0], hn::Add(p[1], p[2]));
    y[1] = hn::Add(hn::Sub(p[1], p[2]), p[3]);
  }
  static HWY_INLINE void outputs_transposed(const Floats* y, Floats* p) {
    p[0] = y[0];
    p[1] = hn::Add(y[0], y[1]);
    p[2] = hn::Sub(y[0], y[1]);
    p[3] = y[1];
  }
  static HWY_INLINE void taps_transposed(const Floats* p, Floats* g) {
    const Floats middle = hn::Add(p[1], p[2]);
    g[0] = plus(p[0], 0.5, middle);
    g[1] = times(0.5, hn::Sub(p[1], p[2]));
    g[2] = plus(p[3], 0.5, middle);
  }
};

/// At 0, ±a, ±b and infinity.
struct FourByFour {
  static constexpr int kOutputs = 4;
  static constexpr double kA = graph::kNearWinogradPoint;
  static constexpr double kB = graph::kFarWinogradPoint;
  static constexpr double kAA = kA * kA;
  static constexpr double kBB = kB * kB;
  // One over each point's product of distances from the others.
  static constexpr double kAtZero = 1 / (kAA * kBB);
  static constexpr double kAtA = 1 / (2 * kAA * (kAA - kBB));
  static constexpr double kAtB = 1 / (2 * kBB * (kBB - kAA));

  static HWY_INLINE void pair(Floats even, double factor, Floats odd, Floats* p) {
    p[0] = plus(even, factor, odd);
    p[1] = plus(even, -factor, odd);
  }
  static HWY_INLINE void pixels(const Floats* d, Floats* p) {
    p[0] = plus(plus(d[4], -(kAA + kBB), d[2]), kAA * kBB, d[0]);
    pair(plus(d[4], -kBB, d[2]), kA, plus(d[3], -kBB, d[1]), p + 1);
    pair(plus(d[4], -kAA, d[2]), kB, plus(d[3], -kAA, d[1]), p + 3);
    p[5] = plus(plus(d[5], -(kAA + kBB), d[3]), kAA * kBB, d[1]);
  }
  static HWY_INLINE void taps(const Floats* g, Floats* p) {
    p[0] = times(kAtZero, g[0]);
    pair(plus(times(kAtA, g[0]), kAtA * kAA, g[2]), kAtA * kA, g[1], p + 1);
    pair(plus(times(kAtB, g[0]), kAtB * kBB, g[2]), kAtB * kB, g[1], p + 3);
    p[5] = g[2];
  }
  static HWY_INLINE void outputs(const Floats* p, Floats* y) {
    const Floats even_a = hn::Add(p[1], p[2]);
    const Floats odd_a = hn::Sub(p[1], p[2]);
    const Floats even_b = hn::Add(p[3], p[4]);
    const Floats odd_b = hn::Sub(p[3], p[4]);
    y[0] = hn::Add(p[0], hn::Add(even_a, even_b));
    y[1] = plus(times(kA, odd_a), kB, odd_b);
    y[2] = plus(times(kAA, even_a), kBB, even_b);
    y[3] = plus(plus(p[5], kAA * kA, odd_a), kBB * kB, odd_b);
  }
  static HWY_INLINE void outputs_transposed(const Floats* y, Floats* p) {
    p[0] = y[0];
    pair(plus(y[0], kAA, y[2]), kA, plus(y[1], kAA, y[3]), p + 1);
    pair(plus(y[0], kBB, y[2]), kB, plus(y[1], kBB, y[3]), p + 3);
    p[5] = y[3];
  }
  static HWY_INLINE void taps_transposed(const Floats* p, Floats* g) {
    const Floats even_a = hn::Add(p[1], p[2]);
    const Floats even_b = hn::Add(p[3], p[4]);
    g[0] = plus(plus(times(kAtZero, p[0]), kAtA, even_a), kAtB, even_b);
    g[1] = plus(times(kAtA * kA, hn::Sub(p[1], p[2])), kAtB * kB, hn::Sub(p[3], p[4]));
    g[2] = plus(plus(p[5], kAtA * kAA, even_a), kAtB * kBB, even_b);
  }
};

template <int kIn, int kOut, void (*kLine)(const Floats*, Floats*)>
void transform(const Squares& source, const Squares& target, int64_t count, int64_t channels) {
  // Copies, which the stores below cannot change.
  const Squares from = source;
  const Squares to = target;
  for (int64_t square = 0; square < count; ++square) {
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      const float* in = from.first + square * from.stride + channel;
      Floats halfway[kIn][kOut];
      PUMICE_UNROLLED
      for (int y = 0; y < kIn; ++y, in += from.y_stride) {
        Floats row[kIn];
        PUMICE_UNROLLED
        for (int x = 0; x < kIn; ++x) row[x] = hn::LoadU(kFloats, in + x * from.x_stride);
        kLine(row, halfway[y]);
      }
      float* out = to.first + square * to.stride + channel;
      PUMICE_UNROLLED
      for (int x = 0; x < kOut; ++x, out += to.x_stride) {
        Floats column[kIn];
        Floats done[kOut];
        PUMICE_UNROLLED
        for (int y = 0; y < kIn; ++y) column[y] = halfway[y][x];
        kLine(column, done);
        PUMICE_UNROLLED
        for (int y = 0; y < kOut; ++y) hn::StoreU(done[y], kFloats, out + y * to.y_stride);
      }
    }
  }
}

template <class Form>
Transforms transforms_of() {
  constexpr int kPoints = Form::kOutputs + 2;
  return {transform<kPoints, kPoints, Form::pixels>, transform<3, kPoints, Form::taps>,
          transform<kPoints, Form::kOutputs, Form::outputs>,
          transform<Form::kOutputs, kPoints, Form::outputs_transposed>,
          transform<kPoints, 3, Form::taps_transposed>};
}

}  // namespace

Transforms find_transforms(int m) { return m == 2 ? transforms_of<TwoByTwo>() : transforms_of<FourByFour>(); }

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(find_transforms);

Transforms winograd_transforms(int m) { return HWY_DYNAMIC_DISPATCH(find_transforms)(m); }

}  // namespace pumice::cpu::simd
#endif
