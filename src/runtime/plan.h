#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/commands.h"
#include "graph/view.h"
#include "kernels/link.h"

namespace pumice::runtime {

/// How to run any window that has a given key. It holds slots, never storages or addresses.
struct Plan {
  struct Use {
    size_t slot;
    graph::ByteRange range;
    bool writes;
  };

  /// A place in a step's arguments that is filled in at each run.
  struct Patch {
    enum class Source : uint8_t { Slot, Scalar, FaultFlag };
    size_t word;
    size_t bytes;
    Source source;
    size_t index;
    int64_t offset;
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
    std::shared_ptr<const device::Pipeline> pipeline;
    int64_t groups = 0;
    /// The multiply-adds that take as long, and the dispatches that it is cut into to keep each short.
    int64_t work = 0;
    int64_t pieces = 1;
    /// As in kernels::Launch.
    std::vector<uint32_t> words;
    size_t pushed_words = 0;
    std::vector<Patch> patches;
    std::vector<Use> uses;
    /// Slots that nothing reads after this step.
    std::vector<size_t> retired;

    /// `pushed` are its push constants, patched.
    void dispatch_piece(const device::Commands& commands, int64_t piece, std::span<uint32_t> pushed) const {
      const int64_t first = groups * piece / pieces;
      const int64_t end = groups * (piece + 1) / pieces;
      pushed[kernels::Launch::kGroupRangeWord] = static_cast<uint32_t>(first);
      pushed[kernels::Launch::kGroupRangeWord + 1] = static_cast<uint32_t>(end);
      commands.dispatch(*pipeline, pushed, kernels::grid_for(end - first));
    }
  };

  struct Slot {
    /// From the lowest byte that any step touches to the highest, widened to whole vectors.
    graph::ByteRange extent;
    /// Where a small temporary's extent lies in the arena.
    std::optional<int64_t> arena_offset;
  };

  std::vector<Step> steps;
  /// The window's slots, then the plan's own scratch storages.
  std::vector<Slot> slots;
  int64_t arena_bytes = 0;
  int64_t argument_buffer_bytes = 0;
  int64_t split_sums = 0;
};

}  // namespace pumice::runtime
