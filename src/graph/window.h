#pragma once

#include <unordered_map>
#include <vector>

#include "base/digest.h"
#include "graph/node.h"

namespace pumice::graph {

/// A stretch of the stream, split into its structure, which decides the plan, and the storages and
/// scalars that a plan is bound to.
///
/// Each Argument instruction's `immediate` becomes its position in `scalars`.
struct Window {
  explicit Window(std::vector<Node> stretch);

  /// Whether anything outside the window can still read `storage`.
  bool outlives(const Storage* storage) const { return outliving[slot_of.at(storage)]; }

  std::vector<Node> nodes;
  /// Storages in order of first use. A plan knows them by position alone.
  std::vector<StorageRef> slots;
  std::unordered_map<const Storage*, size_t> slot_of;
  std::vector<bool> outliving;
  std::vector<uint64_t> scalars;
  /// Equal for windows that one plan can serve.
  Digest key;
};

}  // namespace pumice::graph
