#include "runtime/scheduler.h"

#include "base/check.h"
#include "runtime/unlocked.h"

namespace pumice::runtime {
namespace {

/// How far the host may run ahead, which bounds the wait at exit.
constexpr backend::Ticket kMostSubmitsAhead = 16;

}  // namespace

void Scheduler::submit_through(Lock& lock, uint64_t last, const std::function<void()>& sequel) {
  backend::Queue& queue = executor_.queue();
  try {
    while (last_submitted_ < last) {
      if (const backend::Ticket next = queue.recording(); next > queue.completed() + kMostSubmitsAhead) {
        const Unlocked unlocked(lock);
        // For several at once, because each time that this thread wakes it may take a core from the kernels.
        queue.wait_interruptibly(next - kMostSubmitsAhead / 2);
        continue;
      }
      if (!window_) plan_ = planner_.plan_for(window_.emplace(backlog_.take_through(last)));
      if (!replay_) replay_.emplace(executor_, residency_, plan_, *window_);
      if (const Chore* const chore = replay_->awaited()) {
        wait_for(*chore, lock);
      } else if (replay_->advance()) {
        if (sequel && backlog_.last_taken() >= last) sequel();
        queue.submit();
        forget_window();
      }
    }
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    abandon_unsubmitted(error);
    throw;
  }
}

void Scheduler::wait_for(const Chore& chore, Lock& lock) {
  if (!crew_) crew_ = std::make_shared<Crew>(plan_->chores);
  const std::shared_ptr<const Crew> crew = crew_;
  try {
    const Unlocked unlocked(lock);
    crew->wait_interruptibly(chore);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception&) {
    // Otherwise another thread has met this failure first, and the storages hold it.
    if (crew == crew_) throw;
  }
}

void Scheduler::stop_compiling(Lock& lock) {
  const bool is_awaited = crew_.use_count() > 1;
  if (is_awaited) submit_through(lock, backlog_.last_taken());
  crew_.reset();
}

void Scheduler::forget_window() {
  replay_.reset();
  crew_.reset();
  plan_.reset();
  window_.reset();
  last_submitted_ = backlog_.last_taken();
}

void Scheduler::abandon_unsubmitted(const std::exception& cause) {
  const auto failure = std::make_exception_ptr(DeviceError(
      fmt::format("this tensor was never computed, because earlier work failed: {}", cause.what())));
  const auto spoil = [&](const graph::StorageRef& storage) {
    if (Buffer& buffer = Buffer::of(storage); buffer.last_writer > last_submitted_) buffer.failure = failure;
  };
  if (window_) {
    for (const graph::Window::Slot& slot : window_->slots) spoil(slot.storage);
  }
  // Nodes still queued may read those storages, so they cannot run either.
  for (const graph::Node& node : backlog_.take_through(backlog_.last_added()))
    node.for_each_access([&](const graph::Access& access) { spoil(access.view.storage); });
  forget_window();
}

}  // namespace pumice::runtime
