#include "devices/adapters.h"

#include "base/settings.h"
#include "cpu/adapter.h"
#include "vulkan/device/adapter.h"
#include "vulkan/device/emulation.h"

namespace pumice::devices {
namespace {

Discovery ask_back_ends() {
  Discovery discovery{.problem = vulkan::discover().problem};
  // Vulkan's come first, because their indices are the driver's.
  for (const vulkan::Adapter& adapter : vulkan::discover().adapters)
    discovery.adapters.push_back(std::make_shared<vulkan::Adapter>(adapter));
  auto processor = std::make_shared<cpu::Adapter>(settings().threads);
  processor->index = discovery.adapters.size();
  discovery.adapters.push_back(std::move(processor));
  return discovery;
}

}  // namespace

const Discovery& discover() {
  static const Discovery discovery = ask_back_ends();
  return discovery;
}

std::vector<AdapterRef> emulate(const AdapterRef& real, std::span<const std::string> profiles) {
  const auto* const card = dynamic_cast<const vulkan::Adapter*>(real.get());
  if (card == nullptr || profiles.empty()) return {real};
  std::vector<AdapterRef> emulated;
  for (const std::string& profile : profiles) {
    auto adapter = std::make_shared<vulkan::Adapter>(*card);
    adapter->traits = vulkan::emulate(profile, card->traits);
    emulated.push_back(std::move(adapter));
  }
  return emulated;
}

}  // namespace pumice::devices
