#pragma once

#include "backend/device.h"
#include "base/lru_cache.h"
#include "graph/window.h"
#include "runtime/plan_writer.h"

namespace pumice::runtime {

/// Turns windows into plans, and remembers them. Needs one caller at a time.
class Planner {
 public:
  /// `room` is the most memory that one step may use. Each node by itself must fit in that.
  Planner(const backend::Device& device, backend::Tuning tuning, int64_t room);

  /// Consumes the nodes of `window` if it has to make a new plan.
  std::shared_ptr<const Plan> plan_for(graph::Window& window);
  /// A plan that is not remembered, and whose temporaries are all in its arena.
  Plan plan_in_one_arena(graph::Window& window) { return make_plan(window, std::nullopt); }

  /// Throws OutOfMemory unless `node`, with its scratch, fits in the room for one step.
  void require_room(const graph::Node& node) const;

  const backend::Tuning& tuning() const { return tuning_; }
  void set_tuning(backend::Tuning tuning);

 private:
  Plan make_plan(graph::Window& window, std::optional<int64_t> room);
  backend::Kernels lower(const graph::Node& node) const;
  std::vector<Work> lower(const std::vector<graph::Node>& nodes) const;
  /// What `node` takes on the device, with its scratch and the storages of `guest`, if that is more
  /// than `room`.
  std::optional<int64_t> excessive_need(int64_t room, const graph::Node& node,
                                        const graph::Node* guest = nullptr) const;

  const backend::Capabilities& device_;
  backend::Tuning tuning_;
  int64_t room_;
  std::unique_ptr<backend::Compiler> compiler_;
  LruCache<Plan> plans_;
};

}  // namespace pumice::runtime
