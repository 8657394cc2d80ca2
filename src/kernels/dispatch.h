#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/view.h"

namespace pumice::kernels {

/// What an argument holds. All but a literal are filled in each time that a plan runs.
struct Literal {
  uint64_t value;
};
struct WindowScalar {
  size_t index;
};
struct Address {
  graph::StorageRef storage;
  int64_t offset;
};
struct FaultFlagAddress {};
using Binding = std::variant<Literal, WindowScalar, Address, FaultFlagAddress>;

struct Argument {
  std::string name;
  std::string_view glsl_type;
  int64_t bytes;
  Binding binding;
};

struct Use {
  graph::StorageRef storage;
  graph::ByteRange range;
  bool writes;
};

/// The family of the dispatch that adds up a product whose K was split.
inline constexpr std::string_view kSplitSum = "split_sum";

/// The storages that a node's dispatches make for themselves hold less than this.
inline constexpr int64_t kMostScratchBytes = 256 << 20;

/// One run of a kernel. Two with equal bodies have the same arguments, apart from their values.
struct Dispatch {
  std::string_view family;
  /// GLSL that defines `THREADS` and `void run(uint group)`, and reads its arguments from `args`.
  std::string body;
  int64_t groups = 0;
  std::vector<Argument> arguments;
  std::vector<Use> uses;
  bool full_subgroups = false;
  /// The multiply-adds that take as long, where that is not its whole node's work.
  std::optional<int64_t> work;
};

}  // namespace pumice::kernels
