#pragma once

#include <memory>

#include "vulkan/device/adapter.h"

namespace pumice::vulkan {

struct Handles;

/// An open Vulkan device.
class Device final : public backend::Device {
 public:
  /// Enables the features that the adapter's traits list and no others, so the validation layer
  /// holds an emulated device to its profile.
  explicit Device(const Adapter& adapter);
  ~Device() override;

  std::unique_ptr<backend::Block> make_block(backend::Purpose purpose, int64_t bytes) const override;
  std::unique_ptr<backend::Queue> make_queue(backend::Queue::Role role) const override;
  /// Defined in vulkan/compiler.cpp, which sees the kernels.
  std::unique_ptr<backend::Compiler> make_compiler() const override;

  const Traits& traits() const { return traits_; }
  /// Whether an application made the VkDevice.
  bool is_adopted() const;
  const Handles& handles() const { return *handles_; }

 private:
  Traits traits_;
  std::unique_ptr<Handles> handles_;
};

}  // namespace pumice::vulkan
