#pragma once

#include <cstddef>
#include <cstdint>

namespace pumice::backend {

/// One large piece of a device's memory, which an Allocator shares out. A back end derives from it to hold
/// whatever frees the memory.
struct Block {
  Block() = default;
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  virtual ~Block() = default;

  /// The host calls this before it reads what the device wrote to a Spill or Readback block.
  virtual void refresh(int64_t /*offset*/, int64_t /*bytes*/) const {}

  int64_t size = 0;
  /// Where kernels find it. A multiple of `graph::Access::kAlignment`.
  int64_t address = 0;
  /// Null if the host cannot see it, which only Compute and Pinned blocks may be.
  std::byte* mapped = nullptr;
  /// Whether the host can read `mapped` at full speed.
  bool host_cached = false;
};

struct Location {
  const Block* block;
  int64_t offset;
};

}  // namespace pumice::backend
