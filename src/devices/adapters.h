#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/adapter.h"

/// The one layer that knows which back ends there are.
namespace pumice::devices {

using backend::AdapterRef;

struct Discovery {
  /// Every back end's, in the order of their indices.
  std::vector<AdapterRef> adapters;
  /// Why Vulkan itself would not start. Empty if it did.
  std::string problem;
};

/// Asks the back ends once for the life of the process.
const Discovery& discover();

/// `real` as it is under each of PUMICE_EMULATE's `profiles`, or alone if it is not Vulkan's. Throws
/// InvalidArgument for an unknown profile.
std::vector<AdapterRef> emulate(const AdapterRef& real, std::span<const std::string> profiles);

/// The adapters that `wanted` names, each by index or by part of its name; the CPU's only by the start of its
/// name. With none named: every usable GPU once, best first, or else the CPU, or else the newest software
/// device. Throws InvalidArgument for a name that matches no usable adapter, and blames `asker`.
std::vector<AdapterRef> choose(std::span<const AdapterRef> adapters, std::span<const std::string> wanted,
                               std::string_view asker = "PUMICE_DEVICE");

/// What `choose` takes with none named, if it has to be Vulkan's. Empty if there is none.
std::vector<AdapterRef> choose_vulkan(std::span<const AdapterRef> adapters);

/// What makes a GPU appear on the system that has these names: "windows", "darwin", "wsl", or the IDs of a
/// Linux distribution and its kin. If it knows none of them, it lists every distribution.
std::string what_to_install(const std::vector<std::string>& system);

/// Why there is no Vulkan device, and what to install.
std::string explain_absence(const Discovery& discovery);

}  // namespace pumice::devices
