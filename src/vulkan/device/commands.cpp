#include "vulkan/device/commands.h"

#include "base/counters.h"
#include "vulkan/device/handles.h"

namespace pumice::vulkan {
namespace {

const auto& functions_of(const Device& device) { return *device.handles().device.getDispatcher(); }

}  // namespace

int64_t address_of(const Device& device, const BufferRange& range) {
  return static_cast<int64_t>(device.handles().device.getBufferAddress({range.buffer})) + range.offset;
}

bool is_backed(const Device& device, const BufferRange& range) {
  const auto size = static_cast<int64_t>(
      (*device.handles().device).getBufferMemoryRequirements(range.buffer, functions_of(device)).size);
  return range.offset >= 0 && range.size >= 0 && range.size <= size - range.offset;
}

void Commands::dispatch(const Pipeline& pipeline, std::span<const uint32_t> pushed,
                        std::array<uint32_t, 2> groups) const {
  const vk::CommandBuffer commands(buffer_);
  const auto& functions = functions_of(device_);
  commands.bindPipeline(vk::PipelineBindPoint::eCompute, *pipeline.handle, functions);
  commands.pushConstants(*device_.handles().layout, vk::ShaderStageFlagBits::eCompute, 0,
                         static_cast<uint32_t>(pushed.size_bytes()), pushed.data(), functions);
  commands.dispatch(groups[0], groups[1], 1, functions);
  ++counters().dispatches;
}

void Commands::write(const BufferRange& range, int64_t offset, std::span<const uint32_t> words) const {
  vk::CommandBuffer(buffer_).updateBuffer(range.buffer, range.offset + offset, words.size_bytes(),
                                          words.data(), functions_of(device_));
}

void Commands::barrier() const {
  using enum vk::AccessFlagBits;
  const auto stages = vk::PipelineStageFlagBits::eComputeShader | vk::PipelineStageFlagBits::eTransfer;
  const auto writes = eShaderWrite | eTransferWrite;
  const vk::MemoryBarrier all(writes, writes | eShaderRead | eTransferRead);
  vk::CommandBuffer(buffer_).pipelineBarrier(stages, stages, {}, all, {}, {}, functions_of(device_));
  ++counters().barriers;
}

}  // namespace pumice::vulkan
