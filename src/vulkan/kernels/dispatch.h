#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "backend/kernel.h"

namespace pumice::vulkan {

/// What an argument holds. All but a literal are filled in each time that a plan runs.
struct Literal {
  uint64_t value;
};
struct WindowScalar {
  size_t index;
};
struct Address {
  size_t use;
};
struct FaultFlagAddress {};
using Binding = std::variant<Literal, WindowScalar, Address, FaultFlagAddress>;

struct Argument {
  std::string name;
  std::string_view glsl_type;
  int64_t bytes;
  Binding binding;
};

/// What a kernel uses beyond the instructions that every device has.
enum class Instructions : uint8_t {
  Plain,
  Float16Pairs,
  Float16Matrices,
  Bfloat16Matrices,
  Int8Matrices,
  Float16Workgroups,
  Bfloat16Workgroups,
};

/// One run of a kernel. Two with equal bodies have the same arguments, apart from their values.
struct Dispatch final : backend::Kernel {
  std::optional<std::string_view> batching_key() const override { return body; }

  /// GLSL that defines `THREADS` and `void run(uint group)`, and reads its arguments from `args`.
  std::string body;
  int64_t groups = 0;
  std::vector<Argument> arguments;
  Instructions instructions = Instructions::Plain;
  bool full_subgroups = false;
};

}  // namespace pumice::vulkan
