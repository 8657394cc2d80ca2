#pragma once

#include <vector>

#include "backend/queue.h"
#include "runtime/plan.h"

namespace pumice::runtime {

struct KernelRun {
  Plan::Summary summary;
  /// By the device's clock, from the first kernel of the profile.
  double start_milliseconds;
  double milliseconds;
};

/// Times steps with the device's own clock.
class Profiler {
 public:
  explicit Profiler(backend::Queue& queue) : queue_(queue) {}

  /// `begin` and `end` go around the step's command. Nothing else may be running beside it.
  void begin(const Plan::Summary& summary);
  void end();
  /// Waits for the steps so far, and gives them up.
  std::vector<KernelRun> take();

 private:
  using Stamp = std::shared_ptr<const backend::Timestamp>;
  struct Pending {
    Plan::Summary summary;
    Stamp start;
    Stamp end;
  };

  void read_timers();

  backend::Queue& queue_;
  std::vector<Pending> pending_;
  std::vector<KernelRun> runs_;
  Stamp previous_start_;
  double clock_ = 0;
};

}  // namespace pumice::runtime
