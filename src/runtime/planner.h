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
  Planner(const device::Device& device, kernels::Tuning tuning);

  /// Consumes the nodes of `window` if it has to make a new plan.
  std::shared_ptr<const Plan> plan_for(graph::Window& window);

  const kernels::Tuning& tuning() const { return target_.tuning; }
  void set_tuning(kernels::Tuning tuning);

 private:
  Plan make_plan(graph::Window& window);

  kernels::Target target_;
  device::Compiler compiler_;
  LruCache<Plan> plans_;
};

}  // namespace pumice::runtime
