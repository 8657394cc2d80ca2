#include "vulkan/device/progress.h"

#include <fmt/ranges.h>

#include <cstring>

namespace pumice::vulkan {
namespace {

vk::raii::Semaphore create_timeline(const vk::raii::Device& device) {
  const vk::SemaphoreTypeCreateInfo type(vk::SemaphoreType::eTimeline);
  return {device, vk::SemaphoreCreateInfo({}, &type)};
}

int64_t signature_offset(Ticket ticket) {
  return static_cast<int64_t>(ticket % Progress::kMostUnfinished * sizeof(uint32_t));
}

}  // namespace

Progress::Progress(const Device& device)
    : device_(device),
      timeline_(create_timeline(device.handles().device)),
      signatures_(create_block(device.handles(), Purpose::Flags, kMostUnfinished * sizeof(uint32_t))) {
  std::memset(signatures_->mapped, 0, signatures_->size);
}

void Progress::sign(const vk::raii::CommandBuffer& commands, Ticket ticket) const {
  using Stage = vk::PipelineStageFlagBits;
  using Use = vk::AccessFlagBits;
  commands.pipelineBarrier(Stage::eAllCommands, Stage::eTransfer, {},
                           vk::MemoryBarrier(Use::eMemoryWrite, Use::eTransferWrite), {}, {});
  commands.fillBuffer(*signatures_->buffer, signature_offset(ticket), sizeof(uint32_t),
                      static_cast<uint32_t>(ticket));
  // A semaphore alone does not make writes visible to the host.
  commands.pipelineBarrier(Stage::eAllCommands, Stage::eHost, {},
                           vk::MemoryBarrier(Use::eMemoryWrite, Use::eHostRead), {}, {});
}

void Progress::note_submitted(std::vector<std::string_view> kernels) {
  const std::scoped_lock lock(mutex_);
  unfinished_.push_back(std::move(kernels));
}

Ticket Progress::completed() {
  const Ticket signalled = or_lose_device("running work", [&] { return timeline_.getCounterValue(); });
  const std::scoped_lock lock(mutex_);
  for (; completed_ < signalled && !unfinished_.empty(); ++completed_, unfinished_.pop_front()) {
    uint32_t signature = 0;
    std::memcpy(&signature, signatures_->mapped + signature_offset(completed_ + 1), sizeof signature);
    if (signature != static_cast<uint32_t>(completed_ + 1))
      lose("running work", "the driver cancelled it, and reported success");
  }
  return completed_;
}

bool Progress::wait(Ticket ticket, std::chrono::nanoseconds patience) {
  const vk::Result result = or_lose_device("running work", [&] {
    return device_.handles().device.waitSemaphores({{}, *timeline_, ticket}, patience.count());
  });
  return result == vk::Result::eSuccess && completed() >= ticket;
}

void Progress::throw_if_lost() {
  const std::scoped_lock lock(mutex_);
  if (!loss_.empty()) throw DeviceError(loss_);
}

void Progress::lose(std::string_view doing, std::string_view cause) {
  constexpr size_t kMostNamed = 12;
  std::vector<std::string_view> kernels;
  for (const auto& batch : unfinished_) kernels.insert(kernels.end(), batch.begin(), batch.end());
  if (kernels.size() > kMostNamed) {
    kernels.resize(kMostNamed);
    kernels.emplace_back("and more");
  }
  if (kernels.empty()) kernels.emplace_back("none");
  if (loss_.empty()) {
    loss_ = fmt::format(
        "{} was lost while {} ({}). Kernels that had not finished: {}. Its tensors are gone, and the process "
        "must start again to use it",
        device_.name(), doing, cause, fmt::join(kernels, ", "));
  }
  throw DeviceError(loss_);
}

}  // namespace pumice::vulkan
