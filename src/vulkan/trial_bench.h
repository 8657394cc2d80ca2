#pragma once

#include <unordered_map>

#include "vulkan/device/queue.h"
#include "vulkan/device/shader_compiler.h"
#include "vulkan/kernels/families.h"

namespace pumice::vulkan {

/// Runs a few small kernels at once, on a queue and in memory of its own.
class TrialBench final : backend::Bindings {
 public:
  TrialBench(const Device& device, ShaderCompiler& shaders);

  /// A storage's memory, as the host sees it. It starts with every bit set.
  std::span<std::byte> bytes_of(const graph::StorageRef& storage);
  /// Returns when they have run.
  void run(const Dispatches& dispatches);

 private:
  int64_t place_of(const graph::StorageRef& storage);
  int64_t address(size_t use) const override { return addresses_[use]; }
  std::shared_ptr<backend::Memo>* memo(size_t /*use*/) const override { return nullptr; }

  const Device& device_;
  ShaderCompiler& shaders_;
  std::unique_ptr<backend::Block> memory_;
  Queue queue_;
  std::unordered_map<graph::StorageRef, int64_t> places_;
  int64_t taken_;
  std::vector<int64_t> addresses_;
};

}  // namespace pumice::vulkan
