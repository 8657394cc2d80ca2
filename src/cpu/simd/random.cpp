// Philox4x32-10 (Salmon and others, 2011). Four neighbouring positions share a counter.

#include "cpu/simd/steps.h"
#include "cpu/simd/targets.h"

#define HWY_TARGET_INCLUDE "cpu/simd/random.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kElements = kStripVectors * kLanes;
constexpr Tag<uint64_t> kWide;
constexpr int kWideLanes = kLanesOf<uint64_t>;
/// A round's products depend on the last one's, so two vectors of counters go side by side.
constexpr int kChains = 2;

/// Puts the four words of each counter in `bits`. Each word is worked on in the low half of a wide lane.
void encipher(const uint64_t* counters, int count, uint64_t key, uint64_t draw, uint32_t* bits) {
  using Wide = Vector<uint64_t>;
  const auto times = [](Wide x, uint32_t factor) PUMICE_INLINED {
    return hn::MulEven(hn::BitCast(kWords, x), hn::Set(kWords, factor));
  };
  const auto join = [](Wide low, Wide high) PUMICE_INLINED {
    return hn::BitCast(kWide,
                       hn::OddEven(hn::BitCast(kWords, hn::ShiftLeft<32>(high)), hn::BitCast(kWords, low)));
  };
  for (int first = 0; first < count; first += kChains * kWideLanes) {
    Wide words[kChains][4];
    PUMICE_UNROLLED
    for (int chain = 0; chain < kChains; ++chain) {
      words[chain][0] = hn::Load(kWide, counters + first + chain * kWideLanes);
      words[chain][1] = hn::ShiftRight<32>(words[chain][0]);
      words[chain][2] = hn::Set(kWide, draw);
      words[chain][3] = hn::Set(kWide, draw >> 32);
    }
    for (uint64_t round = 0; round < 10; ++round) {
      PUMICE_UNROLLED
      for (auto& [x, y, z, w] : words) {
        const Wide first_product = times(x, 0xd2511f53);
        const Wide second_product = times(z, 0xcd9e8d57);
        x = hn::Xor(hn::Xor(hn::ShiftRight<32>(second_product), y), hn::Set(kWide, key + round * 0x9e3779b9));
        z = hn::Xor(hn::Xor(hn::ShiftRight<32>(first_product), w),
                    hn::Set(kWide, (key >> 32) + round * 0xbb67ae85));
        y = second_product;
        w = first_product;
      }
    }
    PUMICE_UNROLLED
    for (int chain = 0; chain < kChains; ++chain) {
      HWY_ALIGN uint64_t pairs[2 * kWideLanes];
      const auto& [x, y, z, w] = words[chain];
      hn::StoreInterleaved2(join(x, y), join(z, w), kWide, pairs);
      std::memcpy(bits + 4 * (first + chain * kWideLanes), pairs, sizeof pairs);
    }
  }
}

template <class Position>
bool is_whole_counters(const Position* HWY_RESTRICT positions) {
  Position differences = positions[0] & 3;
  for (unsigned lane = 0; lane < kLanes; ++lane) differences |= positions[lane] - lane - positions[0];
  return differences == 0;
}

template <class Signed>
void draw_bits(const Step& step, const Strip& strip) {
  using Position = std::make_unsigned_t<Signed>;
  const auto* const positions = strip.at<const Position>(step.operands[0]);
  const uint64_t key = *strip.at<const uint64_t>(step.operands[1]);
  const uint64_t draw = *strip.at<const uint64_t>(step.operands[2]);
  auto* const out = strip.at<uint32_t>(step.result);
  const int count = strip.vectors * kLanes;

  bool is_in_order = true;
  for (int first = 0; first < count; first += kLanes) is_in_order &= is_whole_counters(positions + first);
  HWY_ALIGN uint64_t counters[kElements]{};
  if (is_in_order) {
    for (int counter = 0; counter < count / 4; ++counter) counters[counter] = positions[4 * counter] >> 2;
    encipher(counters, count / 4, key, draw, out);
    return;
  }
  uint32_t bits[4 * kElements];
  for (int lane = 0; lane < count; ++lane) counters[lane] = positions[lane] >> 2;
  encipher(counters, count, key, draw, bits);
  for (int lane = 0; lane < count; ++lane) out[lane] = bits[4 * lane + (positions[lane] & 3)];
}

}  // namespace

Step::Routine find_random(DType position) {
  return position == DType::I64 ? draw_bits<int64_t> : draw_bits<int32_t>;
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pumice::cpu::simd {

HWY_EXPORT(find_random);

Step::Routine random_routine(DType position) { return HWY_DYNAMIC_DISPATCH(find_random)(position); }

}  // namespace pumice::cpu::simd
#endif
