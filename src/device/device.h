#pragma once

#include <memory>

#include "device/adapter.h"

namespace pumice::device {

struct Handles;

/// An open Vulkan device. It must outlive every allocator, queue and pipeline made from it.
class Device {
 public:
  /// Enables the features that the adapter's capabilities list and no others, so the validation layer
  /// holds an emulated device to its profile.
  explicit Device(const Adapter& adapter);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const Capabilities& capabilities() const { return capabilities_; }
  const std::string& name() const { return capabilities_.name; }
  /// Whether an application made the VkDevice.
  bool is_adopted() const;
  const Handles& handles() const { return *handles_; }

 private:
  Capabilities capabilities_;
  std::unique_ptr<Handles> handles_;
};

/// The most that Vulkan promises.
inline constexpr size_t kPushConstantWords = 32;

}  // namespace pumice::device
