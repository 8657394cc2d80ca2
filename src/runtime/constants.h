#pragma once

#include "graph/varying.h"
#include "runtime/stream.h"

namespace pumice::runtime {

/// A storage for captured nodes to read. It takes none of the device's memory.
struct Constant final : graph::Storage {
  explicit Constant(std::span<const std::byte> data)
      : Storage(std::ssize(data)), contents(data.begin(), data.end()) {}

  std::vector<std::byte> contents;
};

/// Runs those of `nodes`, which were captured, that depend on nothing in `bound`, and takes them out. What
/// the rest read of the results, or of Constants, goes in pinned storages, which are returned.
std::vector<graph::StorageRef> prepare_constants(Stream& stream, std::vector<graph::Node>& nodes,
                                                 const graph::Storages& bound);

}  // namespace pumice::runtime
