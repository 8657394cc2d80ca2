#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "graph/history.h"

namespace pumice::graph {

struct Task {
  /// Tasks of one kind can share a dispatch. A task with none runs alone.
  std::optional<size_t> kind;
  std::vector<Touch> touches;
};

/// Groups independent tasks of one kind, and orders the groups so that running them in turn is the
/// same as running the tasks in turn. This is what makes an optimizer's update of many tensors one
/// dispatch. A task moves only earlier, to join the first of its kind that it does not depend on.
std::vector<std::vector<size_t>> batch(std::span<const Task> tasks);

/// Groups tasks into stages that hold no dependency, so that a barrier is needed only between stages.
/// A task runs as early as it can, until that has brought `early_bytes` of new storages to life before
/// their time. Past that, tasks keep their order.
std::vector<std::vector<size_t>> stage(std::span<const Task> tasks, int64_t early_bytes);

}  // namespace pumice::graph
