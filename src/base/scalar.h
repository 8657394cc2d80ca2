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
  Scalar(uint64_t value) : value_(value) {}
  Scalar(std::floating_point auto value) : value_(static_cast<double>(value)) {}
  Scalar(double real, double imaginary) : value_(real), imaginary_(imaginary) {}

  bool is_bool() const { return std::holds_alternative<bool>(value_); }
  bool is_float() const { return std::holds_alternative<double>(value_); }
  /// Everything else here is of the real part.
  double imaginary() const { return imaginary_; }
  bool is(double number) const { return as<double>() == number && imaginary_ == 0; }

  template <class T>
  T as() const {
    return std::visit([](auto value) { return static_cast<T>(value); }, value_);
  }

  /// The value as a kernel holds it when it computes with `type`.
  uint64_t bits(DType type) const {
    switch (arithmetic_type(real_type(type))) {
      case DType::F32: return std::bit_cast<uint32_t>(as<float>());
      case DType::F64: return std::bit_cast<uint64_t>(as<double>());
      case DType::I32: return static_cast<uint32_t>(as<int64_t>());
      default: return static_cast<uint64_t>(as<int64_t>());
    }
  }

 private:
  std::variant<int64_t, uint64_t, double, bool> value_;
  double imaginary_ = 0;
};

}  // namespace pumice
