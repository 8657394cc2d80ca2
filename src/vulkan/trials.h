#pragma once

#include "vulkan/device/shader_compiler.h"
#include "vulkan/kernels/dispatch.h"

namespace pumice::vulkan {

/// Holds a device to what it claims. No emulation can show that a driver's special instructions do what the
/// kernels expect, so each kind does a small exercise, beside the plain kernel, before it is first used.
/// Needs one caller at a time, over this and all the device's queues.
class Trials {
 public:
  Trials(const Device& device, ShaderCompiler& shaders)
      : device_(device), shaders_(shaders), trusted_(device.traits()) {}

  /// The device's, less the instructions that have failed.
  const Traits& trusted() const { return trusted_; }
  /// Whether `instructions`, which are still trusted, stay so. If not, the user has been warned.
  bool passes(Instructions instructions);

 private:
  const Device& device_;
  ShaderCompiler& shaders_;
  Traits trusted_;
  std::vector<Instructions> passed_;
};

}  // namespace pumice::vulkan
