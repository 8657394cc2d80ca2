#include "runtime/profiler.h"

#include <utility>

namespace pumice::runtime {

void Profiler::begin(const Plan::Summary& summary) {
  // Each timer is an object of the driver's.
  constexpr size_t kMostPending = 1024;
  if (pending_.size() >= kMostPending) read_timers();
  pending_.push_back({summary, queue_.timestamp(), nullptr});
}

void Profiler::end() { pending_.back().end = queue_.timestamp(); }

std::vector<KernelRun> Profiler::take() {
  read_timers();
  return std::exchange(runs_, {});
}

void Profiler::read_timers() {
  if (pending_.empty()) return;
  queue_.wait(queue_.submit());
  for (Pending& step : std::exchange(pending_, {})) {
    if (!step.end) continue;
    // Step by step, because the device's clock may wrap within a long profile.
    if (previous_start_) clock_ += queue_.milliseconds_between(*previous_start_, *step.start);
    previous_start_ = step.start;
    runs_.push_back({std::move(step.summary), clock_, queue_.milliseconds_between(*step.start, *step.end)});
  }
}

}  // namespace pumice::runtime
