#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#include <map>
#include <mutex>
#include <string>
#include <string_view>

/// What the layer's parts share: one lock, and the way to the layer below.
namespace mock_gpu {

/// The one instance of a part's state. It is never destroyed, as the loader may call in during exit.
template <class State>
State& lasting() {
  static auto* const instance = new State;
  return *instance;
}

using Lock = std::scoped_lock<std::recursive_mutex>;
inline std::recursive_mutex& mutex() { return lasting<std::recursive_mutex>(); }

/// The same for every device of the one driver.
inline auto& next_functions() { return lasting<std::map<std::string, PFN_vkVoidFunction, std::less<>>>(); }

template <class Function>
Function next_function(std::string_view name) {
  const Lock lock(mutex());
  return reinterpret_cast<Function>(next_functions().find(name)->second);
}
#define NEXT(name) next_function<PFN_##name>(#name)

template <class Wanted, class Chain>
Wanted* find_in(Chain* chain, VkStructureType type) {
  auto* link = static_cast<const VkBaseInStructure*>(chain->pNext);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Wanted*>(const_cast<VkBaseInStructure*>(link));
}

}  // namespace mock_gpu
