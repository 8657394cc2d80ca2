#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "device/compiler.h"
#include "graph/window.h"
#include "kernels/target.h"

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

  struct Step {
    std::string label;
    /// Null for a copy from the first use to the second.
    std::shared_ptr<const device::Pipeline> pipeline;
    std::array<uint32_t, 2> grid{};
    /// As in kernels::Launch.
    std::vector<uint32_t> words;
    size_t pushed_words = 0;
    std::vector<Patch> patches;
    std::vector<Use> uses;
    /// Slots that nothing reads after this step.
    std::vector<size_t> retired;
  };

  std::vector<Step> steps;
  /// The sizes of the plan's own storages, whose slots follow the window's.
  std::vector<int64_t> scratch_bytes;
  int64_t argument_buffer_bytes = 0;
};

/// Fuses, lowers, batches and compiles the nodes of `window`, which it consumes.
Plan make_plan(graph::Window& window, const kernels::Target& target, device::Compiler& compiler);

}  // namespace pumice::runtime
