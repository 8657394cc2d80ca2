#pragma once

#include <unordered_map>

#include "backend/compiler.h"
#include "graph/window.h"
#include "runtime/plan.h"

namespace pumice::runtime {

/// A kernel, with the node that it came from.
struct Work {
  const graph::Node* node;
  std::unique_ptr<backend::Kernel> kernel;
  int64_t flops;
  /// The multiply-adds that take as long.
  int64_t work;
};

/// Works that make one step.
using Batch = std::vector<const Work*>;

/// Writes a plan's steps, replacing storages with slots, and plans the memory of its temporaries.
class PlanWriter {
 public:
  /// `room` is the most memory that one step may use. With none, all temporaries go in the arena.
  PlanWriter(const graph::Window& window, std::optional<int64_t> room);

  void add_step(const Batch& batch);
  /// The steps since the last call do not depend on each other.
  void end_stage() { ++stage_; }
  Plan finish(backend::Compiler& compiler, const backend::Tuning& tuning);

 private:
  struct Life {
    bool outlives = false;
    bool is_first_written = false;
    std::optional<size_t> first_stage;
    size_t last_stage = 0;
    size_t last_step = 0;
  };

  size_t slot_of(const graph::Storage& storage);
  Plan::Use note(const backend::Use& use);
  void plan_memory();

  const graph::Window& window_;
  std::optional<int64_t> room_;
  int64_t largest_step_ = 0;
  std::unordered_map<const graph::Storage*, size_t> slots_;
  std::vector<Life> lives_;
  /// Slots in order of first use.
  std::vector<size_t> used_;
  size_t stage_ = 0;
  Plan plan_;
  /// What is to be linked, and the step that each is for.
  std::vector<backend::Batch> unlinked_;
  std::vector<size_t> unlinked_steps_;
};

}  // namespace pumice::runtime
