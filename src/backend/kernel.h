#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/view.h"

namespace pumice::backend {

struct Use {
  graph::StorageRef storage;
  graph::ByteRange range;
  bool writes;
};

/// The family of the kernel that adds up a product whose K was split.
inline constexpr std::string_view kSplitSum = "split_sum";

/// One step of computing a node. It lives only while a plan is being made, and no longer than its node. A
/// back end derives from it to hold whatever it will link.
struct Kernel {
  Kernel() = default;
  Kernel(const Kernel&) = default;
  Kernel(Kernel&&) = default;
  Kernel& operator=(const Kernel&) = default;
  Kernel& operator=(Kernel&&) = default;
  virtual ~Kernel() = default;

  /// Independent Maps or Reduces whose keys are equal may be linked as one. With none, it runs alone.
  virtual std::optional<std::string_view> batching_key() const { return std::nullopt; }

  /// What profiles call it. It must be a literal.
  std::string_view family;
  /// All the memory that it touches: its node's storages, and any plain `graph::Storage` that the node's
  /// kernels make as scratch. In the node's storages, each range is that of one of its accesses.
  std::vector<Use> uses;
  /// The multiply-adds that take as long, where that is not its whole node's work.
  std::optional<int64_t> work;
};

using Kernels = std::vector<std::unique_ptr<Kernel>>;

}  // namespace pumice::backend
