#include "runtime/stream.h"

#include <utility>

#include "base/check.h"
#include "base/counters.h"
#include "base/settings.h"
#include "base/text.h"
#include "graph/faults.h"
#include "runtime/planner.h"
#include "runtime/replay.h"
#include "runtime/unlocked.h"
#include "runtime/vetting.h"

namespace pumice::runtime {
namespace {

using device::Purpose;
using graph::StorageRef;

// A window ends before a heavy node once it holds this much: enough to hide the cost of a submit, and
// little enough that the device starts early.
constexpr int64_t kWindowWork = int64_t{4} << 30;
constexpr size_t kWindowNodes = 256;
// With less work than this it ends before any node: the time is all the host's, and a short window stays in
// its cache.
constexpr int64_t kTrivialWork = 1 << 20;

/// How far the host may run ahead, which bounds the memory that waiting uploads hold, and the wait at exit.
constexpr device::Ticket kMostSubmitsAhead = 16;

thread_local std::vector<graph::Node>* captured = nullptr;

}  // namespace

struct Stream::Run {
  explicit Run(std::vector<graph::Node> nodes) : window(std::move(nodes)) {}

  graph::Window window;
  std::unique_ptr<Replay> replay;
};

Stream::Stream(const device::Adapter& adapter, kernels::Tuning tuning, std::optional<int64_t> memory_limit)
    : device_(adapter),
      budget_(Budget::of(capabilities(), memory_limit)),
      planner_(std::make_unique<Planner>(device_, std::move(tuning), budget_.device)),
      executor_(std::make_unique<Executor>(device_, budget_)),
      residency_(std::make_unique<Residency>(*executor_, budget_)) {}

Stream::~Stream() = default;

StorageRef Stream::allocate(int64_t bytes) {
  const int64_t largest = std::min(capabilities().max_allocation_bytes, budget_.device);
  if (bytes > largest) {
    fail<OutOfMemory>(
        "{} is out of memory: it cannot hold {} in one tensor, because its limit is {}{}", device_.name(),
        format_bytes(bytes), format_bytes(largest),
        settings().memory_limit && largest == budget_.device ? ", by the setting PUMICE_MEMORY_LIMIT" : "");
  }
  if (captured != nullptr) return std::make_shared<graph::Storage>(bytes);
  if (promised_ + bytes > budget_.total) {
    // Queued nodes may be all that keeps some storages alive.
    record_event();
    if (promised_ + bytes > budget_.total) {
      fail<OutOfMemory>("{} is out of memory, and so is the host: tried to allocate {}, with {} of {} in use",
                        device_.name(), format_bytes(bytes), format_bytes(promised_),
                        format_bytes(budget_.total));
    }
  }
  return std::make_shared<Buffer>(bytes, promised_);
}

void Stream::enqueue(graph::Node node) {
  check_limits(node, capabilities());
  if (has_nothing_to_do(node)) return;
  std::vector<graph::Node> copies =
      separate_reads_from_writes(node, [&](int64_t bytes) { return allocate(bytes); });
  if (captured != nullptr) {
    std::ranges::move(copies, std::back_inserter(*captured));
    captured->push_back(std::move(node));
    return;
  }

  Lock lock(mutex_);
  if (budget_.evicts && promised_ + kernels::kMostScratchBytes > budget_.device) {
    require_room(node);
    for (const graph::Node& copy : copies) require_room(copy);
  }
  const bool window_is_full = queued_work_ >= kWindowWork || queued_.size() >= kWindowNodes;
  const bool may_end_here = node.is_heavy() || queued_work_ < kTrivialWork;
  if ((may_end_here && window_is_full) || queued_.size() >= kMostQueuedNodes) flush(lock);
  for (graph::Node& copy : copies) append(std::move(copy));
  append(std::move(node));
}

void Stream::require_room(const graph::Node& node) const {
  if (const std::optional<int64_t> need = excessive_need(budget_.device, planner_->target(), node)) {
    fail<OutOfMemory>("{} is out of memory: {} needs {} at once, and the device has {} for tensors",
                      device_.name(), node.name, format_bytes(*need), format_bytes(budget_.device));
  }
}

void Stream::append(graph::Node node) {
  node.for_each_access([](const graph::Access& access) {
    const Buffer& buffer = Buffer::of(access.view.storage);
    if (buffer.poison && !access.writes) std::rethrow_exception(buffer.poison);
  });
  node.for_each_access([&](const graph::Access& access) {
    Buffer& buffer = Buffer::of(access.view.storage);
    buffer.ever_queued = true;
    if (!access.writes) return;
    buffer.last_writer = dequeued_ + queued_.size() + 1;
    if (buffer.poison && !access.roams && access.view.numel() * size_of(access.view.dtype) == buffer.bytes) {
      buffer.poison = nullptr;
    }
  });
  queued_work_ += node.work();
  queued_.push_back(std::move(node));
  ++counters().nodes;
}

void Stream::submit_through(Lock& lock, uint64_t last) {
  device::Queue& queue = executor_->queue();
  try {
    while (submitted_ < last) {
      if (const device::Ticket next = queue.recording(); next > queue.completed() + kMostSubmitsAhead) {
        const Unlocked unlocked(lock);
        queue.wait_interruptibly(next - kMostSubmitsAhead);
        continue;
      }
      if (!run_) begin_window(last - dequeued_);
      if (!run_->replay->advance()) continue;
      run_.reset();
      submitted_ = dequeued_;
    }
  } catch (const Interrupted&) {
    // The next call goes on from here.
    throw;
  } catch (const std::exception& error) {
    abandon_unsubmitted(error);
    throw;
  }
}

void Stream::begin_window(size_t count) {
  const auto end = queued_.begin() + static_cast<ptrdiff_t>(count);
  run_ = std::make_unique<Run>(
      std::vector(std::make_move_iterator(queued_.begin()), std::make_move_iterator(end)));
  queued_.erase(queued_.begin(), end);
  dequeued_ += count;
  queued_work_ = 0;
  for (const graph::Node& node : queued_) queued_work_ += node.work();
  run_->replay =
      std::make_unique<Replay>(*executor_, *residency_, planner_->plan_for(run_->window), run_->window);
}

void Stream::abandon_unsubmitted(const std::exception& cause) {
  const auto poison = std::make_exception_ptr(DeviceError(
      fmt::format("this tensor was never computed, because earlier work failed: {}", cause.what())));
  const auto spoil = [&](const StorageRef& storage) {
    if (Buffer& buffer = Buffer::of(storage); buffer.last_writer > submitted_) buffer.poison = poison;
  };
  if (const std::unique_ptr<Run> run = std::move(run_)) {
    for (const graph::Window::Slot& slot : run->window.slots) spoil(slot.storage);
  }
  // Nodes still queued may read those storages, so they cannot run either.
  for (const graph::Node& node : queued_)
    node.for_each_access([&](const graph::Access& access) { spoil(access.view.storage); });
  submitted_ = dequeued_ += std::exchange(queued_, {}).size();
  queued_work_ = 0;
}

Event Stream::record_event(bool timed) {
  Lock lock(mutex_);
  flush(lock);
  auto timestamp = timed ? executor_->queue().timestamp() : nullptr;
  return {executor_->queue().submit(), std::move(timestamp)};
}

bool Stream::has_completed(const Event& event) const {
  return executor_->queue().completed() >= event.ticket;
}

void Stream::wait(const Event& event) {
  executor_->queue().wait_interruptibly(event.ticket);
  executor_->check_transfers();
  graph::raise_fault(executor_->take_fault(), device_.name());
}

double Stream::milliseconds_between(const Event& start, const Event& end) const {
  require(start.timestamp && end.timestamp, "both events must be recorded with timing enabled");
  return executor_->queue().milliseconds_between(*start.timestamp, *end.timestamp);
}

void Stream::drain() {
  Lock lock(mutex_);
  std::vector<device::Queue*> queues{&executor_->queue()};
  if (Mover* const mover = executor_->mover()) queues.push_back(&mover->queue());
  for (device::Queue* queue : queues) {
    const device::Ticket last = queue->submit();
    const Unlocked unlocked(lock);
    queue->wait_interruptibly(last);
  }
}

void Stream::release_cached_memory() {
  record_event();
  drain();
  const std::scoped_lock lock(mutex_);
  executor_->release_unused();
}

int64_t Stream::reserved_bytes() const { return executor_->reserved_bytes(); }

kernels::Tuning Stream::tuning() {
  const std::scoped_lock lock(mutex_);
  return planner_->target().tuning;
}

void Stream::set_tuning(kernels::Tuning tuning) {
  Lock lock(mutex_);
  flush(lock);
  planner_->set_tuning(std::move(tuning));
}

size_t Stream::choose(const kernels::Choice& choice) {
  const std::scoped_lock lock(mutex_);
  return planner_->target().tuning.choose(choice);
}

bool Stream::is_capturing() { return captured != nullptr; }

std::vector<graph::Node> Stream::capture(const std::function<void()>& work) {
  std::vector<graph::Node> nodes;
  const auto stop = [outer = std::exchange(captured, &nodes)](void* /*nodes*/) { captured = outer; };
  const std::unique_ptr<void, decltype(stop)> stopping(&nodes, stop);
  work();
  return nodes;
}

Plan Stream::plan_in_one_arena(graph::Window& window) {
  const std::scoped_lock lock(mutex_);
  return planner_->plan_in_one_arena(window);
}

StorageRef Stream::allocate_pinned(int64_t bytes) {
  auto buffer = std::make_shared<Buffer>(bytes, pinned_);
  const std::scoped_lock lock(mutex_);
  buffer->memory = executor_->allocate(Purpose::Pinned, bytes);
  return buffer;
}

Event Stream::submit_after(const std::function<void(device::Queue&)>& record) {
  Lock lock(mutex_);
  flush(lock);
  record(executor_->queue());
  return {executor_->queue().submit()};
}

void Stream::start_profile() {
  Lock lock(mutex_);
  flush(lock);
  executor_->start_profile();
}

std::vector<KernelRun> Stream::stop_profile() {
  Lock lock(mutex_);
  flush(lock);
  return executor_->stop_profile();
}

}  // namespace pumice::runtime
