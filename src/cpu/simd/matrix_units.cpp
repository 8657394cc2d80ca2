#include "cpu/simd/matrix_units.h"

#if defined(__x86_64__) && defined(__linux__) && (__GNUC__ >= 11 || __clang_major__ >= 12)

#include <cpuid.h>
#include <immintrin.h>

#include <atomic>

namespace pumice::cpu::simd {
namespace {

/// A register holds this many rows of this many sums or pairs.
constexpr int64_t kSide = 16;

struct alignas(64) Configuration {
  uint8_t palette = 1;
  std::array<uint8_t, 15> reserved{};
  std::array<uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<uint8_t, 16> rows{kSide, kSide, kSide, kSide, kSide, kSide, kSide, kSide};
};
constexpr Configuration kConfiguration;

/// Registers 0 to 3 hold the sums, 4 and 5 the rows, and 6 and 7 the columns.
template <bool kTall, bool kWide>
[[gnu::target("amx-tile,amx-bf16")]] void multiply_tile(const Block& block, const float* a, int64_t a_pitch,
                                                        const float* b, float* sums, Fetcher& fetcher,
                                                        int64_t fetches) {
  const int64_t pitch = block.pitch;
  const int64_t b_pitch = block.b.stride;
  float* const lower = sums + kSide * pitch;
  if (block.accumulates) {
    _tile_loadd(0, sums, 4 * pitch);
    if (kWide) _tile_loadd(1, sums + kSide, 4 * pitch);
    if (kTall) _tile_loadd(2, lower, 4 * pitch);
    if (kTall && kWide) _tile_loadd(3, lower + kSide, 4 * pitch);
  } else {
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
  }
  for (const float* const end = a + block.depth; a != end; a += kSide, b += kSide * b_pitch) {
    _tile_loadd(4, a, 4 * a_pitch);
    _tile_loadd(6, b, 4 * b_pitch);
    _tile_dpbf16ps(0, 4, 6);
    if (kWide) _tile_loadd(7, b + kSide, 4 * b_pitch);
    if (kWide) _tile_dpbf16ps(1, 4, 7);
    if (kTall) _tile_loadd(5, a + kSide * a_pitch, 4 * a_pitch);
    if (kTall) _tile_dpbf16ps(2, 5, 6);
    if (kTall && kWide) _tile_dpbf16ps(3, 5, 7);
    if (fetcher.lines_due() <= 0) continue;
    for (auto [line, count] = fetcher.take(fetches); count > 0; --count, line += Fetcher::kLine)
      Fetcher::fetch(line);
  }
  _tile_stored(0, sums, 4 * pitch);
  if (kWide) _tile_stored(1, sums + kSide, 4 * pitch);
  if (kTall) _tile_stored(2, lower, 4 * pitch);
  if (kTall && kWide) _tile_stored(3, lower + kSide, 4 * pitch);
}

[[gnu::target("amx-tile")]] void multiply(const Block& block, Fetcher& fetcher) {
  // GCC does not know that these instructions read memory.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  // Each time, because other libraries may use the registers on this thread.
  _tile_loadconfig(&kConfiguration);
  const float* const a = static_cast<const float*>(block.a.base) + block.a.offsets[0] + block.a.steps[0];
  const int64_t a_pitch = block.a.offsets[1] - block.a.offsets[0];
  const int64_t steps =
      ceil_div(block.rows, 2 * kSide) * ceil_div(block.columns, 2 * kSide) * (block.depth / kSide);
  const int64_t fetches = std::clamp<int64_t>(ceil_div(fetcher.lines_due(), steps), 1, 8);
  const auto* panel = static_cast<const float*>(block.b.base);
  for (int64_t column = 0; column < block.columns; column += 2 * kSide, panel += block.b.panel_stride) {
    for (int64_t row = 0; row < block.rows; row += 2 * kSide) {
      const bool is_wide = block.columns - column > kSide;
      const auto tile = block.rows - row > kSide
                            ? (is_wide ? multiply_tile<true, true> : multiply_tile<true, false>)
                            : (is_wide ? multiply_tile<false, true> : multiply_tile<false, false>);
      tile(block, a + row * a_pitch, a_pitch, panel,
           static_cast<float*>(block.sums) + row * block.pitch + column, fetcher, fetches);
    }
  }
  _tile_release();
}

}  // namespace

bool has_matrix_units() {
  constexpr unsigned kTilesAndBfloat16 = 1U << 24 | 1U << 22;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
         (features & kTilesAndBfloat16) == kTilesAndBfloat16;
}

Multiplier matrix_unit_multiplier() {
  return {.multiply = multiply,
          .packed = DType::BF16,
          .vector_width = kSide,
          .panel_width = 2 * kSide,
          .tile_rows = 2 * kSide,
          .depth_granule = 2 * kSide,
          .speed = 256,
          .row_granule = kSide};
}

}  // namespace pumice::cpu::simd

#else

namespace pumice::cpu::simd {

bool has_matrix_units() { return false; }
Multiplier matrix_unit_multiplier() { return {}; }

}  // namespace pumice::cpu::simd

#endif
