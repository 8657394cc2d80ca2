#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <variant>

#include "base/dtype.h"

namespace pumice {

/// A number from the host, with no dtype yet.
class Scalar {
 public:
  template <std::integral T>
  Scalar(T value) : value_(static_cast<std::conditional_t<std::same_as<T, bool>, bool, int64_t>>(value)) {}
  Scalar(std::floating_point auto value) : value_(static_cast<double>(value)) {}

  bool is_bool() const { return std::holds_alternative<bool>(value_); }
  bool is_float() const { return std::holds_alternative<double>(value_); }

  template <class T>
  T as() const {
    return std::visit([](auto value) { return static_cast<T>(value); }, value_);
  }

  /// The value as a kernel holds it when it computes with `type`.
  uint64_t bits(DType type) const {
    switch (arithmetic_type(type)) {
      case DType::F32: return std::bit_cast<uint32_t>(as<float>());
      case DType::F64: return std::bit_cast<uint64_t>(as<double>());
      case DType::I32: return static_cast<uint32_t>(as<int64_t>());
      default: return static_cast<uint64_t>(as<int64_t>());
    }
  }

 private:
  std::variant<int64_t, double, bool> value_;
};

}  // namespace pumice
