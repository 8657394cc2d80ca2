#include "graph/ordering.h"

#include <unordered_map>
#include <unordered_set>

namespace pumice::graph {
namespace {

std::vector<Touch> touches_of(std::span<const Task> tasks) {
  std::vector<Touch> all;
  for (const Task& task : tasks) all.insert(all.end(), task.touches.begin(), task.touches.end());
  return all;
}

/// Tasks in a sequence of groups.
class Groups {
 public:
  explicit Groups(std::span<const Task> tasks) : history_(touches_of(tasks)) {}

  size_t size() const { return groups_.size(); }

  /// The first group after all those that `task` depends on.
  size_t earliest(const Task& task) const {
    size_t first = 0;
    for (const Touch& touch : task.touches) {
      if (const std::optional<size_t> group = history_.last_conflict(touch))
        first = std::max(first, *group + 1);
    }
    return first;
  }

  /// What `task` writes to storages that neither it nor an earlier task has read or written.
  int64_t new_bytes(const Task& task) const {
    std::unordered_set<const Storage*> read;
    for (const Touch& touch : task.touches) {
      if (!touch.writes) read.insert(touch.storage);
    }
    int64_t bytes = 0;
    for (const Touch& touch : task.touches) {
      if (!touched_.contains(touch.storage) && !read.contains(touch.storage)) bytes += touch.range.size();
    }
    return bytes;
  }

  /// `group` may be the one after the last.
  void place(size_t index, const Task& task, size_t group) {
    if (group == groups_.size()) groups_.emplace_back();
    groups_[group].push_back(index);
    for (const Touch& touch : task.touches) {
      history_.note(touch, group);
      touched_.insert(touch.storage);
    }
  }

  std::vector<std::vector<size_t>> finish() { return std::move(groups_); }

 private:
  std::vector<std::vector<size_t>> groups_;
  History history_;
  std::unordered_set<const Storage*> touched_;
};

}  // namespace

std::vector<std::vector<size_t>> batch(std::span<const Task> tasks) {
  Groups groups(tasks);
  std::unordered_map<size_t, std::vector<size_t>> groups_of_kind;
  for (size_t index = 0; index < tasks.size(); ++index) {
    const Task& task = tasks[index];
    size_t group = groups.size();
    if (task.kind) {
      std::vector<size_t>& candidates = groups_of_kind[*task.kind];
      const auto found = std::ranges::lower_bound(candidates, groups.earliest(task));
      group = found != candidates.end() ? *found : candidates.emplace_back(group);
    }
    groups.place(index, task, group);
  }
  return groups.finish();
}

std::vector<std::vector<size_t>> stage(std::span<const Task> tasks, int64_t early_bytes) {
  Groups stages(tasks);
  for (size_t index = 0; index < tasks.size(); ++index) {
    const Task& task = tasks[index];
    size_t chosen = stages.earliest(task);
    if (chosen + 1 < stages.size()) {
      if (const int64_t bytes = stages.new_bytes(task); bytes <= early_bytes) {
        early_bytes -= bytes;
      } else {
        chosen = stages.size() - 1;
      }
    }
    stages.place(index, task, chosen);
  }
  return stages.finish();
}

}  // namespace pumice::graph
