#include "device/queue.h"

#include <deque>
#include <optional>

#include "base/counters.h"
#include "device/handles.h"

namespace pumice::device {
namespace {

/// How far the host may run ahead, which bounds the memory that waiting uploads hold.
constexpr size_t kMaxBatchesInFlight = 16;

using Stage = vk::PipelineStageFlagBits;
using Use = vk::AccessFlagBits;
constexpr auto kWorkStages = Stage::eComputeShader | Stage::eTransfer;
constexpr auto kWrites = Use::eShaderWrite | Use::eTransferWrite;
constexpr auto kReads = Use::eShaderRead | Use::eTransferRead;

vk::raii::Semaphore create_timeline(const vk::raii::Device& device) {
  const vk::SemaphoreTypeCreateInfo type(vk::SemaphoreType::eTimeline);
  return {device, vk::SemaphoreCreateInfo({}, &type)};
}

}  // namespace

struct Queue::State {
  struct Batch {
    vk::raii::CommandBuffer commands;
    Ticket ticket = 0;
    std::vector<std::shared_ptr<const void>> resources;
  };

  State(const Queue& queue, const Handles& vulkan)
      : owner(queue),
        handles(vulkan),
        hardware(vulkan.device, vulkan.queue_family, 0),
        timeline(create_timeline(vulkan.device)),
        pool(vulkan.device, {vk::CommandPoolCreateFlagBits::eResetCommandBuffer, vulkan.queue_family}) {}

  Batch& batch() {
    if (!open) open = guarded(owner.device_.name(), "starting a batch", [&] { return begin_batch(); });
    return *open;
  }

  Batch begin_batch() {
    if (in_flight.size() >= kMaxBatchesInFlight) owner.wait(in_flight.front().ticket);
    for (const Ticket done = owner.completed(); !in_flight.empty() && in_flight.front().ticket <= done;) {
      spare.push_back(std::move(in_flight.front().commands));
      in_flight.pop_front();
    }
    if (spare.empty())
      spare = handles.device.allocateCommandBuffers({*pool, vk::CommandBufferLevel::ePrimary, 1});
    Batch fresh{std::move(spare.back()), submitted + 1, {}};
    spare.pop_back();
    fresh.commands.begin({vk::CommandBufferUsageFlagBits::eOneTimeSubmit});
    return fresh;
  }

  const Queue& owner;
  const Handles& handles;
  vk::raii::Queue hardware;
  vk::raii::Semaphore timeline;
  vk::raii::CommandPool pool;
  std::vector<vk::raii::CommandBuffer> spare;
  std::deque<Batch> in_flight;
  std::optional<Batch> open;
  Ticket submitted = 0;
};

Queue::Queue(const Device& device)
    : device_(device), state_(guarded(device.name(), "opening", [&] {
        return std::make_unique<State>(*this, device.handles());
      })) {}

Queue::~Queue() = default;

void Queue::dispatch(const Pipeline& pipeline, std::span<const uint32_t> pushed,
                     std::array<uint32_t, 2> groups) {
  const vk::raii::CommandBuffer& commands = state_->batch().commands;
  commands.bindPipeline(vk::PipelineBindPoint::eCompute, *pipeline.handle);
  commands.pushConstants<uint32_t>(*device_.handles().layout, vk::ShaderStageFlagBits::eCompute, 0,
                                   {static_cast<uint32_t>(pushed.size()), pushed.data()});
  commands.dispatch(groups[0], groups[1], 1);
  ++counters().dispatches;
}

void Queue::copy(Location source, Location destination, int64_t bytes) {
  state_->batch().commands.copyBuffer(*source.block->buffer, *destination.block->buffer,
                                      vk::BufferCopy(source.offset, destination.offset, bytes));
}

void Queue::fill(Location destination, int64_t bytes, uint32_t word) {
  state_->batch().commands.fillBuffer(*destination.block->buffer, destination.offset, bytes, word);
}

void Queue::barrier() {
  state_->batch().commands.pipelineBarrier(kWorkStages, kWorkStages, {},
                                           vk::MemoryBarrier(kWrites, kReads | kWrites), {}, {});
  ++counters().barriers;
}

std::shared_ptr<const Timestamp> Queue::timestamp() {
  const Handles& handles = device_.handles();
  require<Unsupported>(
      handles.physical.getQueueFamilyProperties()[handles.queue_family].timestampValidBits > 0,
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
    return guarded(device_.name(), "reading a timer", [&] {
      const auto flags = vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait;
      const auto [status, value] = stamp.pool.getResult<uint64_t>(0, 1, sizeof(uint64_t), flags);
      return value;
    });
  };
  // Shifting up and down again takes the difference modulo the counter's width, with its sign.
  const uint32_t unused =
      64 - handles.physical.getQueueFamilyProperties()[handles.queue_family].timestampValidBits;
  const int64_t elapsed = static_cast<int64_t>((ticks(end) - ticks(start)) << unused) >> unused;
  return static_cast<double>(elapsed) * handles.physical.getProperties().limits.timestampPeriod / 1e6;
}

void Queue::keep_alive(std::shared_ptr<const void> resource) {
  state_->batch().resources.push_back(std::move(resource));
}

Ticket Queue::recording() const { return state_->submitted + 1; }

Ticket Queue::submit() {
  State& state = *state_;
  if (!state.open) return state.submitted;
  State::Batch batch = std::move(*state.open);
  state.open.reset();
  guarded(device_.name(), "submitting work", [&] {
    // A semaphore alone does not make writes visible to the host.
    batch.commands.pipelineBarrier(kWorkStages, Stage::eHost, {}, vk::MemoryBarrier(kWrites, Use::eHostRead),
                                   {}, {});
    batch.commands.end();
    const vk::TimelineSemaphoreSubmitInfo signal({}, batch.ticket);
    state.hardware.submit(vk::SubmitInfo({}, {}, *batch.commands, *state.timeline, &signal));
  });
  ++counters().submits;
  state.in_flight.push_back(std::move(batch));
  return ++state.submitted;
}

Ticket Queue::completed() const {
  return guarded(device_.name(), "running work", [&] { return state_->timeline.getCounterValue(); });
}

void Queue::wait(Ticket ticket) const {
  guarded(device_.name(), "running work", [&] {
    const vk::SemaphoreWaitInfo info({}, *state_->timeline, ticket);
    while (device_.handles().device.waitSemaphores(info, UINT64_MAX) == vk::Result::eTimeout) {
    }
  });
}

}  // namespace pumice::device
