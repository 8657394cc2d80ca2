#include "runtime/scheduler.h"

#include "base/check.h"
#include "runtime/unlocked.h"

namespace pumice::runtime {
namespace {

/// How far the host may run ahead, which bounds the memory that waiting uploads hold, and the wait at exit.
constexpr backend::Ticket kMostSubmitsAhead = 16;

}  // namespace

void Scheduler::submit_through(Lock& lock, uint64_t last) {
  backend::Queue& queue = executor_.queue();
  try {
    while (last_submitted_ < last) {
      if (const backend::Ticket next = queue.recording(); next > queue.completed() + kMostSubmitsAhead) {
        const Unlocked unlocked(lock);
        // For several at once, because each time that this thread wakes it may take a core from the kernels.
        queue.wait_interruptibly(next - kMostSubmitsAhead / 2);
        continue;
      }
      if (!replay_) {
        graph::Window& window = window_.emplace(backlog_.take_through(last));
        replay_.emplace(executor_, residency_, planner_.plan_for(window), window);
      }
      if (!replay_->advance()) continue;
      replay_.reset();
      window_.reset();
      last_submitted_ = backlog_.last_taken();
    }
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    abandon_unsubmitted(error);
    throw;
  }
}

void Scheduler::abandon_unsubmitted(const std::exception& cause) {
  const auto failure = std::make_exception_ptr(DeviceError(
      fmt::format("this tensor was never computed, because earlier work failed: {}", cause.what())));
  const auto spoil = [&](const graph::StorageRef& storage) {
    if (Buffer& buffer = Buffer::of(storage); buffer.last_writer > last_submitted_) buffer.failure = failure;
  };
  replay_.reset();
  if (window_) {
    for (const graph::Window::Slot& slot : window_->slots) spoil(slot.storage);
    window_.reset();
  }
  // Nodes still queued may read those storages, so they cannot run either.
  for (const graph::Node& node : backlog_.take_through(backlog_.last_added()))
    node.for_each_access([&](const graph::Access& access) { spoil(access.view.storage); });
  last_submitted_ = backlog_.last_taken();
}

}  // namespace pumice::runtime
