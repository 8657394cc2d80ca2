#pragma once

#include <utility>

#include "runtime/executor.h"
#include "runtime/plan.h"

namespace pumice::runtime {

/// Puts the executables of one run of a plan on the queue, and keeps the plan and the memory for their
/// arguments until they have run.
class PlanRecorder {
 public:
  PlanRecorder(Executor& executor, std::shared_ptr<const Plan> plan)
      : queue_(executor.queue()), plan_(std::move(plan)) {
    if (plan_->argument_bytes > 0)
      arguments_ = executor.allocate(backend::Purpose::Arguments, plan_->argument_bytes);
  }

  /// For all the steps, one after another.
  backend::ArgumentSpace argument_space() const {
    return arguments_ ? backend::ArgumentSpace{arguments_->address(), arguments_->mapped()}
                      : backend::ArgumentSpace{};
  }

  void run(const backend::Executable& executable, const backend::Bindings& bindings, int64_t part) {
    queue_.run(executable, bindings, part);
    if (std::exchange(last_batch_, queue_.recording()) == queue_.recording()) return;
    queue_.keep_alive(plan_);
    if (arguments_) arguments_->last_use = last_batch_;
  }

 private:
  backend::Queue& queue_;
  std::shared_ptr<const Plan> plan_;
  std::unique_ptr<backend::Allocation> arguments_;
  backend::Ticket last_batch_ = 0;
};

}  // namespace pumice::runtime
