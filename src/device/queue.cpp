#include "device/queue.h"

#include <deque>
#include <optional>

#include "base/counters.h"
#include "base/interruption.h"
#include "device/progress.h"

namespace pumice::device {
namespace {

/// The multiply-adds that take as long as copying a byte across a slow bus.
constexpr int64_t kWorkPerByte = 32;

using Stage = vk::PipelineStageFlagBits;
using Use = vk::AccessFlagBits;

}  // namespace

struct Queue::State {
  struct Batch {
    vk::raii::CommandBuffer commands;
    Ticket ticket = 0;
    int64_t work = 0;
    std::vector<std::string_view> kernels;
    std::vector<std::shared_ptr<const void>> resources;
  };

  State(const Queue& queue, Role role)
      : owner(queue),
        handles(queue.device_.handles()),
        family(role == Role::Compute ? handles.compute_family : handles.transfer_family),
        stages(role == Role::Compute ? Stage::eComputeShader | Stage::eTransfer : Stage::eTransfer),
        hardware(handles.adoption ? vk::raii::Queue(handles.device, handles.adoption->application.queue)
                                  : vk::raii::Queue(handles.device, family, 0)),
        progress(queue.device_),
        pool(handles.device, {vk::CommandPoolCreateFlagBits::eResetCommandBuffer, family}) {}

  Batch& batch() {
    if (!open) open = guarded(owner.device_.name(), "starting a batch", [&] { return begin_batch(); });
    return *open;
  }

  Batch begin_batch() {
    if (in_flight.size() >= Progress::kMostUnfinished) owner.wait(in_flight.front().ticket);
    for (const Ticket done = owner.completed(); !in_flight.empty() && in_flight.front().ticket <= done;) {
      spare.push_back(std::move(in_flight.front().commands));
      in_flight.pop_front();
    }
    if (spare.empty())
      spare = handles.device.allocateCommandBuffers({*pool, vk::CommandBufferLevel::ePrimary, 1});
    Batch fresh{std::move(spare.back()), submitted + 1};
    spare.pop_back();
    fresh.commands.begin({vk::CommandBufferUsageFlagBits::eOneTimeSubmit});
    return fresh;
  }

  void send(const Batch& batch) {
    progress.sign(batch.commands, batch.ticket);
    batch.commands.end();
    const vk::Semaphore timeline = progress.timeline();
    vk::TimelineSemaphoreSubmitInfo tickets({}, batch.ticket);
    vk::SubmitInfo info({}, {}, *batch.commands, timeline, &tickets);
    if (leader) {
      tickets.setWaitSemaphoreValues(followed);
      info.setWaitSemaphores(leader).setWaitDstStageMask(stages);
    }
    hardware.submit(info);
    // The wait also holds for all later batches.
    leader = nullptr;
  }

  const Queue& owner;
  const Handles& handles;
  uint32_t family;
  vk::PipelineStageFlags stages;
  vk::raii::Queue hardware;
  Progress progress;
  vk::raii::CommandPool pool;
  std::vector<vk::raii::CommandBuffer> spare;
  std::deque<Batch> in_flight;
  std::optional<Batch> open;
  Ticket submitted = 0;
  /// The other queue's semaphore, if the next submit has to wait for it, and its latest ticket waited for.
  vk::Semaphore leader;
  Ticket followed = 0;
};

Queue::Queue(const Device& device, Role role)
    : device_(device),
      state_(guarded(device.name(), "opening", [&] { return std::make_unique<State>(*this, role); })) {}

Queue::~Queue() = default;

void Queue::expect(int64_t work) {
  const int64_t held = state_->batch().work;
  if (held > 0 && held + work > most_work_in_a_submit(device_.capabilities())) submit();
  state_->batch().work += work;
}

Commands Queue::commands_for(std::string_view name, int64_t work) {
  expect(work);
  state_->batch().kernels.push_back(name);
  return commands();
}

Commands Queue::commands() { return {device_, *state_->batch().commands}; }

void Queue::copy(Location source, Location destination, int64_t bytes) {
  const int64_t longest = most_work_in_a_submit(device_.capabilities()) / kWorkPerByte;
  for (int64_t done = 0; done < bytes; done += longest) {
    const int64_t piece = std::min(longest, bytes - done);
    expect(piece * kWorkPerByte);
    state_->batch().commands.copyBuffer(
        *source.block->buffer, *destination.block->buffer,
        vk::BufferCopy(source.offset + done, destination.offset + done, piece));
  }
}

void Queue::fill(Location destination, int64_t bytes, uint32_t word) {
  state_->batch().commands.fillBuffer(*destination.block->buffer, destination.offset, bytes, word);
}

void Queue::barrier() {
  if (state_->stages & Stage::eComputeShader) return commands().barrier();
  const vk::MemoryBarrier all(Use::eTransferWrite, Use::eTransferRead | Use::eTransferWrite);
  state_->batch().commands.pipelineBarrier(state_->stages, state_->stages, {}, all, {}, {});
}

void Queue::follow(const Queue& other, Ticket ticket) {
  if (ticket <= state_->followed) return;
  // What is already recorded need not wait.
  if (state_->open && state_->open->work > 0) submit();
  state_->leader = other.state_->progress.timeline();
  state_->followed = ticket;
}

std::shared_ptr<const Timestamp> Queue::timestamp() {
  const Handles& handles = device_.handles();
  require<Unsupported>(handles.physical.getQueueFamilyProperties()[state_->family].timestampValidBits > 0,
                       "{} has no timer", device_.name());
  auto stamp = guarded(device_.name(), "creating a timer", [&] {
    return std::make_shared<Timestamp>(Timestamp{{handles.device, {{}, vk::QueryType::eTimestamp, 1}}});
  });
  state_->batch().commands.resetQueryPool(*stamp->pool, 0, 1);
  state_->batch().commands.writeTimestamp(Stage::eBottomOfPipe, *stamp->pool, 0);
  keep_alive(stamp);
  return stamp;
}

double Queue::milliseconds_between(const Timestamp& start, const Timestamp& end) const {
  const Handles& handles = device_.handles();
  const auto ticks = [&](const Timestamp& stamp) {
    return state_->progress.or_lose_device("reading a timer", [&] {
      const auto flags = vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait;
      const auto [status, value] = stamp.pool.getResult<uint64_t>(0, 1, sizeof(uint64_t), flags);
      return value;
    });
  };
  // Shifting up and down again takes the difference modulo the counter's width, with its sign.
  const uint32_t unused = 64 - handles.physical.getQueueFamilyProperties()[state_->family].timestampValidBits;
  const int64_t elapsed = static_cast<int64_t>((ticks(end) - ticks(start)) << unused) >> unused;
  return static_cast<double>(elapsed) * handles.physical.getProperties().limits.timestampPeriod / 1e6;
}

void Queue::keep_alive(std::shared_ptr<const void> resource) {
  state_->batch().resources.push_back(std::move(resource));
}

Ticket Queue::recording() const { return state_->submitted + 1; }

Ticket Queue::submit() {
  State& state = *state_;
  // A ticket whose batch was never sent must not be waited for.
  state.progress.throw_if_lost();
  if (!state.open) return state.submitted;
  State::Batch& batch = state.in_flight.emplace_back(std::move(*state.open));
  state.open.reset();
  state.progress.note_submitted(std::move(batch.kernels));
  // Other commands may rely on these, so a batch that cannot be sent is as bad as a lost device.
  state.progress.or_lose_device("submitting work", [&] { state.send(batch); });
  ++counters().submits;
  return ++state.submitted;
}

Ticket Queue::completed() const { return state_->progress.completed(); }

void Queue::wait(Ticket ticket) const {
  while (!state_->progress.wait(ticket, kInterruptionPeriod)) {
  }
}

void Queue::wait_interruptibly(Ticket ticket) const {
  // Before the first try too, because a long wait may be made of many short ones.
  do {
    allow_interruption();
  } while (!state_->progress.wait(ticket, kInterruptionPeriod));
}

void Queue::settle() const noexcept {
  // Through the C interface, because a failure here changes nothing.
  state_->hardware.getDispatcher()->vkQueueWaitIdle(*state_->hardware);
}

}  // namespace pumice::device
