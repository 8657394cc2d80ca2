#pragma once

#include <array>
#include <span>

#include "vulkan/device/device.h"

// NOLINTBEGIN(readability-identifier-naming)
struct VkBuffer_T;
struct VkCommandBuffer_T;
// NOLINTEND(readability-identifier-naming)

namespace pumice::vulkan {

struct Pipeline;

/// Part of one of Vulkan's buffers, Pumice's or an application's.
struct BufferRange {
  VkBuffer_T* buffer;
  int64_t offset;
  int64_t size;
};

int64_t address_of(const Device& device, const BufferRange& range);
/// Whether the memory behind the buffer reaches the end of `range`.
bool is_backed(const Device& device, const BufferRange& range);

/// Records into a command buffer, a queue's own or an application's. It allocates nothing and cannot fail.
class Commands {
 public:
  Commands(const Device& device, VkCommandBuffer_T* buffer) : device_(device), buffer_(buffer) {}

  void dispatch(const Pipeline& pipeline, std::span<const uint32_t> pushed,
                std::array<uint32_t, 2> groups) const;
  /// Writes at most 64 KiB, which travel in the command buffer.
  void write(const BufferRange& range, int64_t offset, std::span<const uint32_t> words) const;
  /// Orders all kernels and copies before it against all after it.
  void barrier() const;

 private:
  const Device& device_;
  VkCommandBuffer_T* buffer_;
};

}  // namespace pumice::vulkan
