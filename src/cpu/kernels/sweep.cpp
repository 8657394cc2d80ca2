#include "cpu/kernels/sweep.h"

#include <utility>

namespace pumice::cpu {

std::optional<int64_t> Stint::peek() {
  if (!held_) held_ = share_.next();
  return held_;
}

std::optional<int64_t> Stint::next() {
  const std::optional<int64_t> task = peek();
  if (!task || *task < own_.begin || *task >= own_.end) return std::nullopt;
  held_.reset();
  return *task - own_.begin;
}

void Sweep::run(const Launch& launch) const {
  begin(launch);
  launch.workers.share(tasks(), cycles(), [&](Share& share) {
    Stint stint(share);
    stint.own_ = {0, tasks()};
    work(launch, stint);
  });
}

void Sweeps::add(std::shared_ptr<const Sweep> sweep, size_t first_use, size_t first_scalar) {
  const Range tasks{tasks_, tasks_ + sweep->tasks()};
  tasks_ = tasks.end;
  cycles_ += sweep->cycles();
  members_.push_back({std::move(sweep), tasks, first_use, first_scalar});
}

void Sweeps::run(const Launch& launch) const {
  for (const Member& member : members_) member.sweep->begin(member.part_of(launch));
  launch.workers.share(tasks_, cycles_, [&](Share& share) {
    Stint stint(share);
    while (const std::optional<int64_t> task = stint.peek()) {
      const Member& member =
          *std::ranges::upper_bound(members_, *task, {}, [](const Member& each) { return each.tasks.end; });
      stint.own_ = member.tasks;
      member.sweep->work(member.part_of(launch), stint);
      share.scratch().reset();
    }
  });
}

}  // namespace pumice::cpu
