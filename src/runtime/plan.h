#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/executable.h"
#include "graph/view.h"

namespace pumice::runtime {

/// How to run any window that has a given key. It holds slots, never storages or addresses.
struct Plan {
  struct Use {
    size_t slot;
    /// The window's part, from whose origin `range` counts.
    size_t part;
    graph::ByteRange range;
    bool writes;

    graph::ByteRange in_storage(std::span<const int64_t> origins) const {
      return range.moved_by(origins[part]);
    }
  };

  /// What a profile says of a step.
  struct Summary {
    /// The kernel family, and the operations that were fused into it.
    std::string_view kernel;
    std::string operations;
    std::string extent;
    int64_t bytes = 0;
    int64_t flops = 0;
  };

  struct Step {
    Summary summary;
    /// Null for a copy from the first use to the second.
    std::shared_ptr<const backend::Executable> executable;
    std::vector<Use> uses;
    /// Slots that nothing reads after this step.
    std::vector<size_t> retired;

    int64_t parts() const { return executable ? executable->parts : 1; }
  };

  struct Slot {
    /// Those of its storage, widened to whole vectors.
    int64_t bytes;
    /// Where a small temporary lies in the arena.
    std::optional<int64_t> arena_offset;
  };

  std::vector<Step> steps;
  /// The window's slots, then the plan's own scratch storages.
  std::vector<Slot> slots;
  /// The steps' preparations that were not done when it was made, in the order in which they are needed.
  Chores chores;
  size_t kernels = 0;
  int64_t arena_bytes = 0;
  int64_t argument_bytes = 0;
  int64_t split_sums = 0;
};

}  // namespace pumice::runtime
