#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace pumice {

/// Ordered so that the later of two arithmetic types is the one that they promote to.
enum class DType : uint8_t { Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F64 };

struct DTypeInfo {
  std::string_view name;
  int64_t size;
  DType arithmetic;
};

inline constexpr std::array<DTypeInfo, 10> kDTypes{{
    {"bool", 1, DType::I32},
    {"uint8", 1, DType::I32},
    {"int8", 1, DType::I32},
    {"int16", 2, DType::I32},
    {"int32", 4, DType::I32},
    {"int64", 8, DType::I64},
    {"float16", 2, DType::F32},
    {"bfloat16", 2, DType::F32},
    {"float32", 4, DType::F32},
    {"float64", 8, DType::F64},
}};

constexpr std::string_view name_of(DType type) { return kDTypes[static_cast<size_t>(type)].name; }
constexpr int64_t size_of(DType type) { return kDTypes[static_cast<size_t>(type)].size; }
constexpr bool is_float(DType type) { return type >= DType::F16; }

/// The type that kernels compute in: narrow types are storage formats only.
constexpr DType arithmetic_type(DType type) { return kDTypes[static_cast<size_t>(type)].arithmetic; }

}  // namespace pumice
