#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace pumice {

/// Kernels know those up to F64, where the later of two arithmetic types is the one that they promote to.
/// graph::Expression makes the rest out of those.
enum class DType : uint8_t {
  Bool,
  U8,
  I8,
  I16,
  I32,
  I64,
  F16,
  BF16,
  F32,
  F64,
  U16,
  U32,
  U64,
  C32,
  C64,
  C128
};

struct DTypeInfo {
  std::string_view name;
  int64_t size;
  DType arithmetic;
  /// What a kernel loads and stores.
  DType stored;
};

inline constexpr std::array<DTypeInfo, 16> kDTypes{{
    {"bool", 1, DType::I32, DType::Bool},
    {"uint8", 1, DType::I32, DType::U8},
    {"int8", 1, DType::I32, DType::I8},
    {"int16", 2, DType::I32, DType::I16},
    {"int32", 4, DType::I32, DType::I32},
    {"int64", 8, DType::I64, DType::I64},
    {"float16", 2, DType::F32, DType::F16},
    {"bfloat16", 2, DType::F32, DType::BF16},
    {"float32", 4, DType::F32, DType::F32},
    {"float64", 8, DType::F64, DType::F64},
    {"uint16", 2, DType::I32, DType::I16},
    {"uint32", 4, DType::I64, DType::I32},
    {"uint64", 8, DType::U64, DType::I64},
    {"complex32", 4, DType::C64, DType::F16},
    {"complex64", 8, DType::C64, DType::F32},
    {"complex128", 16, DType::C128, DType::F64},
}};

constexpr std::string_view name_of(DType type) { return kDTypes[static_cast<size_t>(type)].name; }
constexpr int64_t size_of(DType type) { return kDTypes[static_cast<size_t>(type)].size; }
constexpr bool is_float(DType type) { return type >= DType::F16 && type <= DType::F64; }
constexpr bool is_complex(DType type) { return type >= DType::C32; }
constexpr bool is_integer(DType type) { return !is_float(type) && !is_complex(type); }

/// The type that kernels compute in: narrow types are storage formats only.
constexpr DType arithmetic_type(DType type) { return kDTypes[static_cast<size_t>(type)].arithmetic; }
constexpr DType stored_type(DType type) { return kDTypes[static_cast<size_t>(type)].stored; }

/// That of a complex number's parts, or `type` itself.
constexpr DType real_type(DType type) { return is_complex(type) ? stored_type(type) : type; }
/// The least that holds numbers of the real type `part`.
constexpr DType complex_type(DType part) {
  return part == DType::F64 ? DType::C128 : part == DType::F16 ? DType::C32 : DType::C64;
}

}  // namespace pumice
