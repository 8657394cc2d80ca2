#pragma once

#include <memory>
#include <string>

#include "backend/device.h"

namespace pumice::backend {

/// A device that has not been opened, whether or not Pumice can use it.
struct Adapter {
  virtual ~Adapter() = default;

  virtual Capabilities capabilities() const = 0;
  /// Each call gives a device of its own, which may outlive this. Throws DeviceError or OutOfMemory.
  virtual std::unique_ptr<Device> open() const = 0;

  /// Its position among all adapters, by which settings name it.
  size_t index = 0;
  std::string vendor;
  /// As PCI numbers vendors, or zero.
  uint32_t vendor_id = 0;
  /// With the device's name, this is the key of its tuning.
  std::string driver;
  uint32_t driver_version = 0;
  /// The same for each driver of one GPU. Empty if that is not known.
  std::string hardware;
  /// Among those drivers, the lowest is the best.
  int driver_rank = 0;
  /// Why it cannot be used. Empty if it can.
  std::string problem;
};

using AdapterRef = std::shared_ptr<const Adapter>;

}  // namespace pumice::backend
