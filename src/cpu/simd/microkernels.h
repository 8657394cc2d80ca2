// Register-tiled products. A `Form` says what the elements are, and how one adds their products to a sum.

#if defined(PUMICE_CPU_SIMD_MICROKERNELS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PUMICE_CPU_SIMD_MICROKERNELS_H
#undef PUMICE_CPU_SIMD_MICROKERNELS_H
#else
#define PUMICE_CPU_SIMD_MICROKERNELS_H
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/simd/multiply.h"
#include "cpu/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::simd::HWY_NAMESPACE {

inline constexpr int kPanelVectors = kRegisters / 8;
/// The steps along k in one turn of the inner loop.
inline constexpr int kTurn = 4;

/// Sums take three quarters of the registers, and each row takes one for its address.
constexpr int most_rows(int vectors) { return std::min(kRegisters * 3 / 4 / vectors, 8); }

/// GCC would put a sum in the register of a factor that is no longer needed, and then have to move it back.
template <class V>
HWY_INLINE void keep_alive([[maybe_unused]] V vector) {
#if HWY_COMPILER_GCC_ACTUAL && HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm volatile("" : : "v"(vector.raw));
#endif
}

template <class T>
struct Tile {
  const int64_t* row_offsets;
  const T* panel;
  T* sums;
  /// Each turn fetches 2 to the power of this many bytes.
  int fetch_bits;
};

template <class Form, int kRows, int kVectors, bool kHasSteps, class T = typename Form::Lane>
void multiply_tile(const Block& block, const Tile<T>& tile, Fetcher& fetcher) {
  constexpr Tag<T> kTag;
  const int64_t* step = block.a.steps;
  const T* rows[kRows];
  Vector<T> sums[kRows][kVectors];
  PUMICE_UNROLLED
  for (int row = 0; row < kRows; ++row) {
    rows[row] = static_cast<const T*>(block.a.base) + tile.row_offsets[row];
    PUMICE_UNROLLED
    for (Vector<T>& sum : sums[row]) sum = hn::Zero(kTag);
  }

  const T* panel = tile.panel;
  const int64_t stride = block.b.stride;
  const int64_t* panel_step = block.b.steps;
  const auto add_products = [&]() PUMICE_INLINED {
    const T* const from = kHasSteps ? panel + *panel_step++ : std::exchange(panel, panel + stride);
    const int64_t offset = *step++;
    Vector<T> columns[kVectors];
    PUMICE_UNROLLED
    for (int vector = 0; vector < kVectors; ++vector)
      columns[vector] = hn::LoadU(kTag, from + vector * kLanesOf<T>);
    PUMICE_UNROLLED
    for (int row = 0; row < kRows; ++row) {
      const Vector<T> element = hn::Set(kTag, rows[row][offset]);
      PUMICE_UNROLLED
      for (int vector = 0; vector < kVectors; ++vector)
        sums[row][vector] = Form::add_products(element, columns[vector], sums[row][vector]);
      keep_alive(element);
    }
    PUMICE_UNROLLED
    for (const Vector<T>& column : columns) keep_alive(column);
  };
  // Unrolling takes long to compile, so only the microkernels that do most of the work have it.
  constexpr int kAtOnce =
      Form::kIsCommon && kRows * kVectors >= 12 && kRows + 1 >= most_rows(kVectors) ? kTurn : 1;
  const int64_t* const end = step + block.depth;
  while (end - step >= kTurn) {
    auto [line, bytes, turns] = fetcher.take_turns((end - step) / kTurn, tile.fetch_bits, panel);
    const int64_t* const stop = step + turns * kTurn;
    const int64_t half = bytes / (2 * kTurn / kAtOnce);
    do {
      Fetcher::fetch(line);
      if (kAtOnce > 1) Fetcher::fetch(line + half);
      line += 2 * half;
      PUMICE_UNROLLED
      for (int k = 0; k < kAtOnce; ++k) add_products();
    } while (step != stop);
  }
  while (step != end) add_products();

  const int64_t pitch = block.pitch;
  const bool accumulates = block.accumulates;
  T* const out = tile.sums;
  PUMICE_UNROLLED
  for (int row = 0; row < kRows; ++row) {
    PUMICE_UNROLLED
    for (int vector = 0; vector < kVectors; ++vector) {
      T* const to = out + row * pitch + vector * kLanesOf<T>;
      hn::StoreU(accumulates ? hn::Add(hn::LoadU(kTag, to), sums[row][vector]) : sums[row][vector], kTag, to);
    }
  }
}

template <class T>
using Microkernel = void (*)(const Block&, const Tile<T>&, Fetcher&);

/// Only a form that is common has a microkernel for every height. The rest take what is left over a row at a
/// time.
template <class Form, bool kHasSteps, int kIndex>
constexpr Microkernel<typename Form::Lane> microkernel() {
  constexpr int kRows = kIndex % 8 + 1;
  constexpr int kVectors = kIndex / 8 + 1;
  if constexpr (kRows == 1 || kRows == most_rows(kVectors) ||
                (Form::kIsCommon && kRows < most_rows(kVectors))) {
    return multiply_tile<Form, kRows, kVectors, kHasSteps>;
  } else {
    return nullptr;
  }
}

template <class Form, bool kHasSteps>
inline constexpr auto kMicrokernels = []<int... kIndices>(std::integer_sequence<int, kIndices...>) {
  return std::array{microkernel<Form, kHasSteps, kIndices>()...};
}(std::make_integer_sequence<int, 8 * kPanelVectors>());

template <class Form>
void multiply(const Block& block, Fetcher& fetcher) {
  using T = typename Form::Lane;
  const auto& table =
      block.b.steps != nullptr ? kMicrokernels<Form, Form::kIsCommon> : kMicrokernels<Form, false>;
  constexpr int kWidth = kPanelVectors * kLanesOf<T>;

  // At more than two lines a turn, memory could not keep up.
  const int64_t turns = (block.rows / most_rows(kPanelVectors) + 1) * ((block.columns - 1) / kWidth + 1) *
                        (block.depth / kTurn);
  int fetch_bits = 3;
  while (fetch_bits < 7 && turns << fetch_bits < fetcher.lines_due() * Fetcher::kLine) ++fetch_bits;

  const T* panel = static_cast<const T*>(block.b.base);
  for (int64_t column = 0; column < block.columns; column += kWidth, panel += block.b.panel_stride) {
    const auto vectors =
        static_cast<int>((std::min<int64_t>(block.columns - column, kWidth) - 1) / kLanesOf<T> + 1);
    const int most = most_rows(vectors);
    for (int64_t row = 0; row < block.rows;) {
      const int64_t left = block.rows - row;
      // A tile of one or two rows waits for its own sums, so then the last two share what is left.
      int64_t height = left <= most ? left : left <= most + 2 ? (left + 1) / 2 : most;
      if (!Form::kIsCommon) height = left >= most ? most : 1;
      T* const sums = static_cast<T*>(block.sums) + row * block.pitch + column;
      table[8 * (vectors - 1) + height - 1](block, {block.a.offsets + row, panel, sums, fetch_bits}, fetcher);
      row += height;
    }
  }
}

template <class Form>
Multiplier multiplier_of(DType packed, int64_t speed) {
  using T = typename Form::Lane;
  return {multiply<Form>,
          packed,
          kLanesOf<T>,
          kPanelVectors * kLanesOf<T>,
          most_rows(kPanelVectors),
          int64_t{sizeof(T)} / size_of(packed),
          speed * kLanesOf<T>};
}

}  // namespace pumice::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
