#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "device/capabilities.h"

namespace pumice::device {

struct Adoption;

/// A device as the driver lists it, whether or not Pumice can use it.
struct Adapter {
  /// Its position in the driver's list.
  size_t index = 0;
  Capabilities capabilities;
  std::string vendor;
  std::string driver;
  uint32_t driver_version = 0;
  std::string vulkan_version;
  /// Why it cannot be used. Empty if it can.
  std::string problem;
  /// Set if it stands for a device that an application has already opened.
  std::shared_ptr<const Adoption> adoption;
};

struct Discovery {
  std::vector<Adapter> adapters;
  /// Why Vulkan itself would not start. Empty if it did.
  std::string problem;
};

/// Asks the drivers once for the life of the process.
const Discovery& discover();

/// The adapters that `wanted` names, each by index or by part of its name. With none named: every
/// usable GPU, best first, or else the newest software device, or else nothing.
/// Throws InvalidArgument for a name that matches no usable adapter, and blames `asker`.
std::vector<Adapter> choose(std::span<const Adapter> adapters, std::span<const std::string> wanted,
                            std::string_view asker = "PUMICE_DEVICE");

/// False if Vulkan's headers were too old for cooperative matrices.
bool is_built_with_matrix_units();

/// Why there is no device, and what to install.
std::string explain_absence(const Discovery& discovery);

}  // namespace pumice::device
