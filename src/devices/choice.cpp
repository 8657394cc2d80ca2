#include <algorithm>

#include "base/check.h"
#include "base/host.h"
#include "base/text.h"
#include "devices/adapters.h"

namespace pumice::devices {
namespace {

using backend::Adapter;
using backend::Kind;

std::string list(std::span<const AdapterRef> adapters) {
  std::string lines;
  for (const AdapterRef& adapter : adapters) {
    lines += fmt::format("\n  {}: {}", adapter->index, adapter->capabilities().name);
    if (!adapter->problem.empty()) lines += fmt::format(" (cannot be used: {})", adapter->problem);
  }
  return lines.empty() ? " none" : lines;
}

bool matches(const Adapter& adapter, const std::string& wanted) {
  // A short number is an index. A longer one, such as 580, is part of a name.
  const bool is_index = wanted.size() <= 2 && wanted.find_first_not_of("0123456789") == std::string::npos;
  if (is_index) return std::stoul(wanted) == adapter.index;
  const backend::Capabilities device = adapter.capabilities();
  const size_t position = lowercase(device.name).find(lowercase(wanted));
  // "intel" or "amd" asks for a GPU, and should not quietly get the processor.
  return device.kind == Kind::Cpu ? position == 0 && wanted.size() >= 3 : position != std::string::npos;
}

/// Whether another of `usable` reaches the same GPU, and is to be preferred.
bool is_duplicate(const Adapter& adapter, std::span<const AdapterRef> usable) {
  if (adapter.hardware.empty() || !backend::is_gpu(adapter.capabilities().kind)) return false;
  return std::ranges::any_of(usable, [&](const AdapterRef& other) {
    return other->hardware == adapter.hardware &&
           std::pair(other->driver_rank, other->index) < std::pair(adapter.driver_rank, adapter.index);
  });
}

std::vector<AdapterRef> usable_best_first(std::span<const AdapterRef> adapters) {
  std::vector<AdapterRef> usable;
  std::ranges::copy_if(adapters, std::back_inserter(usable),
                       [](const AdapterRef& a) { return a->problem.empty(); });
  std::ranges::stable_sort(usable, [](const AdapterRef& a, const AdapterRef& b) {
    const Kind first = a->capabilities().kind;
    const Kind second = b->capabilities().kind;
    if (first != second) return first < second;
    return first == Kind::Software && a->driver_version > b->driver_version;
  });
  return usable;
}

}  // namespace

std::vector<AdapterRef> choose(std::span<const AdapterRef> adapters, std::span<const std::string> wanted,
                               std::string_view asker) {
  const std::vector<AdapterRef> all_usable = usable_best_first(adapters);
  std::vector<AdapterRef> usable = all_usable;
  // Two devices on one GPU would each count on all of its memory.
  const auto duplicates = std::ranges::stable_partition(
      usable, [&](const AdapterRef& a) { return !is_duplicate(*a, all_usable); });
  if (wanted.empty()) {
    usable.erase(duplicates.begin(), duplicates.end());
    const auto is_gpu = [](const AdapterRef& a) { return backend::is_gpu(a->capabilities().kind); };
    const auto gpus = static_cast<size_t>(std::ranges::count_if(usable, is_gpu));
    usable.resize(gpus > 0 ? gpus : std::min<size_t>(usable.size(), 1));
    return usable;
  }

  std::vector<AdapterRef> chosen;
  for (const std::string& name : wanted) {
    const auto found = std::ranges::find_if(usable, [&](const AdapterRef& a) { return matches(*a, name); });
    require(found != usable.end(), "{} asks for '{}', which matches no usable device{}. Devices:{}", asker,
            name, chosen.empty() ? "" : " that is not already chosen", list(adapters));
    chosen.push_back(*found);
    usable.erase(found);
  }
  return chosen;
}

std::vector<AdapterRef> choose_vulkan(std::span<const AdapterRef> adapters) {
  std::vector<AdapterRef> others(adapters.begin(), adapters.end());
  std::erase_if(others, [](const AdapterRef& adapter) { return adapter->capabilities().kind == Kind::Cpu; });
  return choose(others, {});
}

std::string explain_absence(const Discovery& discovery) {
  const std::string cause =
      discovery.problem.empty() ? "Devices:" + list(discovery.adapters) : discovery.problem + ".";
  return fmt::format("Pumice found no usable Vulkan device. {}\n{}", cause, what_to_install({kSystemName}));
}

}  // namespace pumice::devices
