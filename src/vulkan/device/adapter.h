#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/adapter.h"
#include "vulkan/device/traits.h"

namespace pumice::vulkan {

struct Adoption;

/// A device as the driver lists it. Its `index` is its position in that list.
struct Adapter final : backend::Adapter {
  backend::Capabilities capabilities() const override { return capabilities_of(traits); }
  std::unique_ptr<backend::Device> open() const override;

  Traits traits;
  std::string vulkan_version;
  /// Set if it stands for a device that an application has already opened.
  std::shared_ptr<const Adoption> adoption;
};

struct Discovery {
  std::vector<Adapter> adapters;
  /// Why Vulkan itself would not start. Empty if it did.
  std::string problem;
};

Discovery ask_drivers();
/// Asks them once for the life of the process.
const Discovery& discover();

/// False if Vulkan's headers were too old for cooperative matrices.
bool is_built_with_matrix_units();

}  // namespace pumice::vulkan
