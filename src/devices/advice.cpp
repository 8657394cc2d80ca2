#include <algorithm>

#include "base/check.h"
#include "devices/adapters.h"

namespace pumice::devices {
namespace {

struct Distribution {
  /// As in os-release.
  std::string_view id;
  std::string_view name;
  std::string_view command;
};

constexpr Distribution kDistributions[] = {
    {"debian", "Debian or Ubuntu", "sudo apt install libvulkan1 mesa-vulkan-drivers"},
    {"fedora", "Fedora", "sudo dnf install vulkan-loader mesa-vulkan-drivers"},
    {"arch", "Arch", "sudo pacman -S vulkan-icd-loader, with vulkan-radeon or vulkan-intel"},
    {"suse", "SUSE", "sudo zypper install libvulkan1, with libvulkan_radeon or libvulkan_intel"},
    {"alpine", "Alpine", "apk add vulkan-loader, with mesa-vulkan-ati or mesa-vulkan-intel"},
};

}  // namespace

std::string what_to_install(const std::vector<std::string>& system) {
  const auto is = [&](std::string_view name) { return std::ranges::count(system, name) > 0; };
  if (is("windows"))
    return "Install the current graphics driver from AMD, Intel or NVIDIA. Vulkan comes with it.";
  if (is("darwin")) return "Install MoltenVK: brew install molten-vk vulkan-loader";
  if (is("wsl"))
    return "Under WSL2, install a Mesa that has the dozen (dzn) driver, and update Windows's own driver.";

  std::string advice = "For an AMD or Intel GPU: install the Vulkan loader and Mesa's Vulkan drivers.\n";
  const bool is_known = std::ranges::any_of(kDistributions, is, &Distribution::id);
  for (const auto& [id, name, command] : kDistributions) {
    if (is(id) || !is_known) advice += fmt::format("  On {}: {}\n", name, command);
  }
  return advice +
         "For an NVIDIA GPU: install NVIDIA's driver. In a container, also set "
         "NVIDIA_DRIVER_CAPABILITIES=all";
}

}  // namespace pumice::devices
