#pragma once

#include <unordered_map>

#include "device/compiler.h"
#include "graph/window.h"
#include "kernels/link.h"
#include "runtime/plan.h"

namespace pumice::runtime {

/// A dispatch, with the node that it came from.
struct Work {
  const graph::Node* node;
  kernels::Dispatch dispatch;
  int64_t flops;
  /// The multiply-adds that take as long.
  int64_t work;
};

/// Works with equal bodies, which share a launch.
using Batch = std::vector<const Work*>;

/// Writes a plan's steps, replacing storages with slots, and plans the memory of its temporaries.
class PlanWriter {
 public:
  /// `room` is the most memory that one step may use. With none, all temporaries go in the arena.
  PlanWriter(const graph::Window& window, const device::Capabilities& device, std::optional<int64_t> room);

  void add_step(const Batch& batch);
  /// The steps since the last call do not depend on each other.
  void end_stage() { ++stage_; }
  std::span<const device::Shader> shaders() const { return shaders_; }
  Plan finish(device::Compiler& compiler);

 private:
  struct Life {
    bool outlives = false;
    bool is_first_written = false;
    std::optional<size_t> first_stage;
    size_t last_stage = 0;
    size_t last_step = 0;
  };

  Plan::Use note(const kernels::Use& use);
  Plan::Patch bind(const kernels::Launch::Patch& patch) const;
  void plan_memory();

  const device::Capabilities& device_;
  std::optional<int64_t> room_;
  int64_t largest_step_ = 0;
  std::unordered_map<const graph::Storage*, size_t> slot_of_;
  std::vector<Life> lives_;
  /// Slots in order of first use.
  std::vector<size_t> used_;
  size_t stage_ = 0;
  Plan plan_;
  std::vector<device::Shader> shaders_;
};

}  // namespace pumice::runtime
