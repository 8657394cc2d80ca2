#include "runtime/stream.h"

#include <cstring>
#include <utility>

#include "base/check.h"
#include "base/counters.h"
#include "base/settings.h"
#include "base/text.h"
#include "graph/faults.h"
#include "runtime/buffer.h"
#include "runtime/executor.h"
#include "runtime/planner.h"
#include "runtime/vetting.h"

namespace pumice::runtime {
namespace {

using device::Purpose;
using graph::StorageRef;

// A window ends before a heavy node once it holds this much: enough to hide the cost of a submit, and
// little enough that the device starts early.
constexpr int64_t kWindowWork = int64_t{4} << 30;
constexpr size_t kWindowNodes = 256;
// With no heavy node in sight it grows to these, so that an optimizer's step stays in one piece.
constexpr size_t kMostQueuedNodes = 4096;
constexpr int64_t kMostStagingBytes = 128 << 20;
// Unless its work is trivial. Then the time is all the host's, and a short window stays in its cache.
constexpr int64_t kTrivialWork = 1 << 20;

/// Large copies pass through the host's memory in pieces of this size.
constexpr size_t kStagingPiece = 32 << 20;

}  // namespace

Stream::Stream(const device::Adapter& adapter, kernels::Tuning tuning)
    : device_(adapter),
      budget_(std::min(capabilities().memory_bytes, settings().memory_limit.value_or(INT64_MAX))),
      planner_(std::make_unique<Planner>(device_, std::move(tuning))),
      executor_(std::make_unique<Executor>(device_)) {}

Stream::~Stream() = default;

StorageRef Stream::allocate(int64_t bytes) {
  if (bytes > capabilities().max_allocation_bytes) {
    fail<OutOfMemory>("{} cannot hold {} in one tensor: its limit is {}", device_.name(), format_bytes(bytes),
                      format_bytes(capabilities().max_allocation_bytes));
  }
  if (promised_ + bytes > budget_) {
    // Queued nodes may be all that keeps some storages alive.
    record_event();
    if (promised_ + bytes > budget_) {
      fail<OutOfMemory>("{} is out of memory: tried to allocate {}, with {} of {} in use", device_.name(),
                        format_bytes(bytes), format_bytes(promised_), format_bytes(budget_));
    }
  }
  return std::make_shared<Buffer>(bytes, promised_);
}

void Stream::enqueue(graph::Node node) {
  check_limits(node, capabilities());
  if (has_nothing_to_do(node)) return;
  std::vector<graph::Node> copies =
      separate_reads_from_writes(node, [&](int64_t bytes) { return allocate(bytes); });

  const std::scoped_lock lock(mutex_);
  const bool window_is_full = queued_work_ >= kWindowWork || queued_.size() >= kWindowNodes;
  const bool may_end_here = node.is_heavy() || queued_work_ < kTrivialWork;
  if ((may_end_here && window_is_full) || queued_.size() >= kMostQueuedNodes) flush();
  for (graph::Node& copy : copies) append(std::move(copy));
  append(std::move(node));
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
    buffer.last_writer = flushed_ + queued_.size() + 1;
    if (buffer.poison && !access.roams && access.view.numel() * size_of(access.view.dtype) == buffer.bytes) {
      buffer.poison = nullptr;
    }
  });
  queued_work_ += node.work();
  queued_.push_back(std::move(node));
  ++counters().nodes;
}

void Stream::flush(size_t count) {
  if (count == 0) return;
  const auto end = queued_.begin() + static_cast<ptrdiff_t>(count);
  std::vector<graph::Node> nodes(std::make_move_iterator(queued_.begin()), std::make_move_iterator(end));
  queued_.erase(queued_.begin(), end);
  queued_work_ = 0;
  for (const graph::Node& node : queued_) queued_work_ += node.work();

  const uint64_t succeeded = std::exchange(flushed_, flushed_ + count);
  graph::Window window(std::move(nodes));
  try {
    executor_->record(planner_->plan_for(window), window);
    executor_->queue().submit();
  } catch (const std::exception& error) {
    const auto poison = std::make_exception_ptr(DeviceError(
        fmt::format("this tensor was never computed, because earlier work failed: {}", error.what())));
    for (const graph::Window::Slot& slot : window.slots) {
      if (Buffer& buffer = Buffer::of(slot.storage); buffer.last_writer > succeeded) buffer.poison = poison;
    }
    // Nodes still queued may read those storages, so they cannot run either.
    for (const graph::Node& node : queued_) {
      node.for_each_access([&](const graph::Access& access) {
        if (access.writes) Buffer::of(access.view.storage).poison = poison;
      });
    }
    flushed_ += std::exchange(queued_, {}).size();
    throw;
  }
}

StorageRef Stream::stage(std::span<const std::byte> source) {
  auto staged = std::make_shared<Buffer>(std::ssize(source), staging_);
  staged->memory = executor_->allocate(Purpose::Upload, staged->bytes);
  std::memcpy(staged->memory->mapped(), source.data(), source.size());
  counters().staged_bytes += staged->bytes;
  return staged;
}

void Stream::upload(std::span<const std::byte> source, const StorageRef& destination, int64_t offset) {
  if (source.empty()) return;
  const std::scoped_lock lock(mutex_);
  Buffer& buffer = Buffer::of(destination);
  if (capabilities().unified_memory && !buffer.ever_queued && !buffer.memory) {
    buffer.memory = executor_->allocate(Purpose::Upload, buffer.bytes);
    std::memcpy(buffer.memory->mapped() + offset, source.data(), source.size());
    return;
  }
  for (size_t done = 0; done < source.size(); done += kStagingPiece) {
    if (staging_ >= kMostStagingBytes || queued_.size() >= kMostQueuedNodes) flush();
    const auto piece = source.subspan(done, std::min(kStagingPiece, source.size() - done));
    append(graph::make_transfer(stage(piece), {0, std::ssize(piece)}, destination,
                                offset + static_cast<int64_t>(done)));
  }
  if (std::ssize(source) == buffer.bytes) buffer.poison = nullptr;
}

void Stream::download(const StorageRef& source, int64_t offset, std::span<std::byte> destination) {
  std::unique_lock lock(mutex_);
  ++counters().host_reads;
  Buffer& buffer = Buffer::of(source);
  if (buffer.last_writer > flushed_) flush(buffer.last_writer - flushed_);
  if (buffer.poison) std::rethrow_exception(buffer.poison);
  // Never written, so any bytes will do.
  if (!buffer.memory) return;

  if (buffer.memory->host_cached() && capabilities().unified_memory) {
    const Event written{buffer.last_write};
    lock.unlock();
    wait(written);
    std::memcpy(destination.data(), buffer.memory->mapped() + offset, destination.size());
    return;
  }
  for (size_t done = 0; done < destination.size(); done += kStagingPiece) {
    const auto piece = destination.subspan(done, std::min(kStagingPiece, destination.size() - done));
    const auto staged = executor_->allocate(Purpose::Readback, std::ssize(piece));
    executor_->copy(*buffer.memory, offset + static_cast<int64_t>(done), *staged, 0, std::ssize(piece));
    const Event copied{executor_->queue().submit()};
    lock.unlock();
    wait(copied);
    std::memcpy(piece.data(), staged->mapped(), piece.size());
    counters().staged_bytes += std::ssize(piece);
    lock.lock();
  }
}

Event Stream::record_event(bool timed) {
  const std::scoped_lock lock(mutex_);
  flush();
  auto timestamp = timed ? executor_->queue().timestamp() : nullptr;
  return {executor_->queue().submit(), std::move(timestamp)};
}

bool Stream::has_completed(const Event& event) const {
  return executor_->queue().completed() >= event.ticket;
}

void Stream::wait(const Event& event) {
  executor_->queue().wait(event.ticket);
  if (const uint32_t code = executor_->take_fault(); code != 0) {
    fail<BadIndex>("{}, on {}. Results that depend on it are not valid", graph::fault_message(code),
                   device_.name());
  }
}

double Stream::milliseconds_between(const Event& start, const Event& end) const {
  require(start.timestamp && end.timestamp, "both events must be recorded with timing enabled");
  return executor_->queue().milliseconds_between(*start.timestamp, *end.timestamp);
}

void Stream::drain() {
  const std::scoped_lock lock(mutex_);
  executor_->queue().wait(executor_->queue().submit());
}

void Stream::release_cached_memory() {
  const std::scoped_lock lock(mutex_);
  flush();
  executor_->release_unused();
}

int64_t Stream::reserved_bytes() const { return executor_->reserved_bytes(); }

kernels::Tuning Stream::tuning() {
  const std::scoped_lock lock(mutex_);
  return planner_->tuning();
}

void Stream::set_tuning(kernels::Tuning tuning) {
  const std::scoped_lock lock(mutex_);
  flush();
  planner_->set_tuning(std::move(tuning));
}

size_t Stream::choose(const kernels::Choice& choice) {
  const std::scoped_lock lock(mutex_);
  return planner_->tuning().choose(choice);
}

void Stream::start_profile() {
  const std::scoped_lock lock(mutex_);
  flush();
  executor_->start_profile();
}

std::vector<KernelRun> Stream::stop_profile() {
  const std::scoped_lock lock(mutex_);
  flush();
  return executor_->stop_profile();
}

}  // namespace pumice::runtime
