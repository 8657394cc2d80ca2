#pragma once

#include <vector>

#include "base/digest.h"
#include "graph/node.h"

namespace pumice::graph {

/// A stretch of the stream, split into its structure, which decides the plan, and the storages and
/// scalars that a plan is bound to.
///
/// Each Argument instruction's `immediate` becomes its position in `scalars`, and each access is measured
/// from its slot's origin. So neither a new learning rate nor the next slice of a data set needs a new plan.
struct Window {
  struct Slot {
    StorageRef storage;
    /// About where the window first touches the storage, in bytes.
    int64_t origin;
    /// Whether anything outside the window can still read it.
    bool outlives;
  };

  explicit Window(std::vector<Node> stretch);

  /// `storage` must be one of this window's, and no later window may have held it.
  bool outlives(const Storage* storage) const { return slots[storage->slot_hint].outlives; }

  std::vector<Node> nodes;
  /// In order of first use. A plan knows storages by this position alone.
  std::vector<Slot> slots;
  std::vector<uint64_t> scalars;
  /// Equal for windows that one plan can serve.
  Digest key;
};

}  // namespace pumice::graph
