#pragma once

// Single elements: how each dtype is stored, and the type that it is computed in.

#include <bit>
#include <cmath>
#include <cstdint>
#include <tuple>

#include "base/dtype.h"

namespace pumice::cpu::simd {

template <DType kType>
using Stored =
    std::tuple_element_t<static_cast<size_t>(kType), std::tuple<uint8_t, uint8_t, int8_t, int16_t, int32_t,
                                                                int64_t, uint16_t, uint16_t, float, double>>;
template <DType kType>
using Held = Stored<arithmetic_type(kType)>;

inline float from_float16(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fffU;
  const uint32_t wide = magnitude < 0x400 ? std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F)
                                          : (magnitude << 13) + ((magnitude >= 0x7c00 ? 224U : 112U) << 23);
  return std::bit_cast<float>(wide | (bits & 0x8000U) << 16);
}

/// Rounds to nearest even.
inline uint16_t to_float16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  const uint32_t magnitude = bits & 0x7fffffffU;
  uint32_t half = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Adding a half lines a subnormal's last bit up with a float's.
  if (magnitude < 113U << 23) half = std::bit_cast<uint32_t>(std::abs(x) + 0.5F) - 0x3f000000U;
  if (magnitude >= 143U << 23) half = magnitude > 0x7f800000U ? 0x7e00 : 0x7c00;
  return static_cast<uint16_t>(half | (bits >> 16 & 0x8000));
}

template <DType kType>
Held<kType> decode(Stored<kType> stored) {
  if constexpr (kType == DType::Bool) return stored != 0;
  if constexpr (kType == DType::F16) return from_float16(stored);
  if constexpr (kType == DType::BF16) return std::bit_cast<float>(uint32_t{stored} << 16);
  return static_cast<Held<kType>>(stored);  // NOLINT(bugprone-signed-char-misuse)
}

/// `held` must already be rounded to the type.
template <DType kType>
Stored<kType> encode(Held<kType> held) {
  if constexpr (kType == DType::F16) return to_float16(held);
  if constexpr (kType == DType::BF16) return static_cast<uint16_t>(std::bit_cast<uint32_t>(held) >> 16);
  return static_cast<Stored<kType>>(held);
}

/// Calls `visit` with `type` as a constant.
template <int kFirst = 0>
auto with_type(DType type, auto visit) {
  constexpr auto kType = static_cast<DType>(kFirst);
  if constexpr (kType != DType::F64) {
    if (type != kType) return with_type<kFirst + 1>(type, visit);
  }
  return visit(std::integral_constant<DType, kType>());
}

/// Calls `visit` with a zero of the type that `type` is computed in.
auto with_arithmetic_type(DType type, auto visit) {
  switch (arithmetic_type(type)) {
    case DType::I32: return visit(int32_t{});
    case DType::I64: return visit(int64_t{});
    case DType::F32: return visit(float{});
    default: return visit(double{});
  }
}

}  // namespace pumice::cpu::simd
