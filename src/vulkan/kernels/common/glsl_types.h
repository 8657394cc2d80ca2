#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "base/dtype.h"

namespace pumice::vulkan {

/// How kernels hold one dtype. In the patterns, `{0}` is the value.
struct GlslType {
  std::string_view scalar;
  /// From the stored bits, which are a `uint` or a `uint64_t`, and back.
  std::string_view decode;
  std::string_view encode;
  /// From any arithmetic type.
  std::string_view convert;
};

// clang-format off
inline constexpr GlslType kGlslTypes[] = {
  /* bool     */ {"int",     "int({0} != 0u)",                    "uint({0})",               "int(!({0} == 0))"},
  /* uint8    */ {"int",     "int({0})",                          "uint({0})",               "int({0}) & 0xff"},
  /* int8     */ {"int",     "bitfieldExtract(int({0}), 0, 8)",   "uint({0}) & 0xffu",       "bitfieldExtract(int({0}), 0, 8)"},
  /* int16    */ {"int",     "bitfieldExtract(int({0}), 0, 16)",  "uint({0}) & 0xffffu",     "bitfieldExtract(int({0}), 0, 16)"},
  /* int32    */ {"int",     "int({0})",                          "uint({0})",               "int({0})"},
  /* int64    */ {"int64_t", "int64_t({0})",                      "uint64_t({0})",           "int64_t({0})"},
  /* float16  */ {"float",   "from_float16({0})",                 "to_float16({0})",         "round_to_float16(float({0}))"},
  /* bfloat16 */ {"float",   "from_bfloat16({0})",                "to_bfloat16({0})",        "round_to_bfloat16(float({0}))"},
  /* float32  */ {"float",   "uintBitsToFloat({0})",              "floatBitsToUint({0})",    "float({0})"},
  /* float64  */ {"double",  "uint64BitsToDouble({0})",           "doubleBitsToUint64({0})", "double({0})"},
};
// clang-format on

constexpr const GlslType& glsl_type(DType type) { return kGlslTypes[static_cast<size_t>(type)]; }

inline std::string substitute(std::string_view pattern, std::string_view first,
                              std::string_view second = {}) {
  return fmt::format(fmt::runtime(pattern), first, second);
}

constexpr std::string_view glsl_unsigned(DType type) { return type == DType::I64 ? "uint64_t" : "uint"; }

/// Four of an arithmetic type.
constexpr std::string_view glsl_vector(DType type) {
  if (is_float(type)) return type == DType::F64 ? "dvec4" : "vec4";
  return type == DType::I64 ? "i64vec4" : "ivec4";
}

}  // namespace pumice::vulkan
