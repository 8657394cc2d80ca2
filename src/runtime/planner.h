#pragma once

#include "base/lru_cache.h"
#include "device/compiler.h"
#include "graph/window.h"
#include "kernels/target.h"
#include "runtime/plan.h"

namespace pumice::runtime {

/// Turns windows into plans, and remembers them. Needs one caller at a time.
class Planner {
 public:
  /// `room` is the most memory that one step may use. Each node by itself must fit in that.
  Planner(const device::Device& device, kernels::Tuning tuning, int64_t room);

  /// Consumes the nodes of `window` if it has to make a new plan.
  std::shared_ptr<const Plan> plan_for(graph::Window& window);
  /// A plan that is not remembered, and whose temporaries are all in its arena.
  Plan plan_in_one_arena(graph::Window& window) { return make_plan(window, std::nullopt); }

  const kernels::Target& target() const { return target_; }
  void set_tuning(kernels::Tuning tuning);

 private:
  Plan make_plan(graph::Window& window, std::optional<int64_t> room);

  kernels::Target target_;
  int64_t room_;
  device::Compiler compiler_;
  LruCache<Plan> plans_;
};

}  // namespace pumice::runtime
