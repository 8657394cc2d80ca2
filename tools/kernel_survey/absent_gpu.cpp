// A Vulkan layer for a driver that has no card behind it. Pipelines are really compiled. But memory is the
// host's, untouched until it is written, and every batch finishes at once without having run.
//
// Mesa's stand-ins for the kernel make up some of a card's sizes, so ABSENT_GPU_GIB gives each heap's, and
// ABSENT_GPU_SMS the multiprocessors of NVIDIA's.

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

namespace {

VkInstance the_instance;
PFN_vkGetInstanceProcAddr instance_function_below;
PFN_vkGetDeviceProcAddr device_function_below;

#define BELOW(name) reinterpret_cast<PFN_##name>(instance_function_below(the_instance, #name))

uint64_t number_in(const char* variable) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : 0;
}

template <class Link>
Link* find_link(const void* chain, VkStructureType type) {
  const auto* link = static_cast<const VkBaseInStructure*>(chain);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Link*>(const_cast<VkBaseInStructure*>(link));
}

// The card's sizes.

void get_properties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2* properties) {
  BELOW(vkGetPhysicalDeviceProperties2)(physical, properties);
  if (auto* const nvidia = find_link<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
          properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)) {
    nvidia->shaderSMCount = static_cast<uint32_t>(number_in("ABSENT_GPU_SMS"));
  }
}

void get_memory(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties* memory) {
  BELOW(vkGetPhysicalDeviceMemoryProperties)(physical, memory);
  for (VkMemoryHeap& heap : std::span(memory->memoryHeaps, memory->memoryHeapCount))
    heap.size = number_in("ABSENT_GPU_GIB") << 30;
}

void get_memory2(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties2* memory) {
  get_memory(physical, &memory->memoryProperties);
  if (auto* const budget = find_link<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(
          memory, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)) {
    std::ranges::fill(budget->heapBudget, memory->memoryProperties.memoryHeaps[0].size);
    std::ranges::fill(budget->heapUsage, 0);
  }
}

// Memory. Its handle is its address.

std::mutex bindings_mutex;
std::map<VkBuffer, char*> bindings;

char* contents_of(VkBuffer buffer) {
  const std::scoped_lock lock(bindings_mutex);
  return bindings.at(buffer);
}

VkResult allocate(VkDevice, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks*,
                  VkDeviceMemory* memory) {
  *memory = static_cast<VkDeviceMemory>(std::calloc(info->allocationSize, 1));
  return *memory != nullptr ? VK_SUCCESS : VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

void release(VkDevice, VkDeviceMemory memory, const VkAllocationCallbacks*) { std::free(memory); }

VkResult map(VkDevice, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize, VkMemoryMapFlags,
             void** mapped) {
  *mapped = reinterpret_cast<char*>(memory) + offset;
  return VK_SUCCESS;
}

VkResult bind(VkDevice, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset) {
  const std::scoped_lock lock(bindings_mutex);
  bindings[buffer] = reinterpret_cast<char*>(memory) + offset;
  return VK_SUCCESS;
}

VkDeviceAddress get_address(VkDevice, const VkBufferDeviceAddressInfo* info) {
  return reinterpret_cast<VkDeviceAddress>(contents_of(info->buffer));
}

// Work.

/// Pumice believes that a batch ran only if its last fill did.
void fill(VkCommandBuffer, VkBuffer buffer, VkDeviceSize offset, VkDeviceSize bytes, uint32_t word) {
  std::fill_n(reinterpret_cast<uint32_t*>(contents_of(buffer) + offset), bytes / sizeof word, word);
}

VkResult get_progress(VkDevice, VkSemaphore, uint64_t* value) {
  *value = UINT64_MAX;
  return VK_SUCCESS;
}

template <class Function>
constexpr Function kNothing = nullptr;
/// VK_SUCCESS is zero.
template <class Result, class... Arguments>
constexpr Result (*kNothing<Result (*)(Arguments...)>)(Arguments...) = [](Arguments...) { return Result(); };

// The loader's chain.

template <class Info>
auto* take_next_layer(const void* chain, VkStructureType type) {
  auto* info = find_link<Info>(chain, type);
  while (info->function != VK_LAYER_LINK_INFO) info = find_link<Info>(info->pNext, type);
  auto* const next = info->u.pLayerInfo;
  info->u.pLayerInfo = next->pNext;
  return next;
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkInstance* instance) {
  instance_function_below =
      take_next_layer<VkLayerInstanceCreateInfo>(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          ->pfnNextGetInstanceProcAddr;
  const VkResult result = BELOW(vkCreateInstance)(info, callbacks, instance);
  the_instance = *instance;
  return result;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkDevice* device) {
  device_function_below =
      take_next_layer<VkLayerDeviceCreateInfo>(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
          ->pfnNextGetDeviceProcAddr;
  return BELOW(vkCreateDevice)(physical, info, callbacks, device);
}

}  // namespace

extern "C" PFN_vkVoidFunction absent_gpu_instance_function(VkInstance instance, const char* name);
extern "C" PFN_vkVoidFunction absent_gpu_device_function(VkDevice device, const char* name);

namespace {

#define INSTEAD(name, function) {#name, reinterpret_cast<PFN_vkVoidFunction>(PFN_##name{function})}
#define SKIP(name) INSTEAD(name, kNothing<PFN_##name>)

const std::map<std::string_view, PFN_vkVoidFunction> kOurs = {
    INSTEAD(vkGetInstanceProcAddr, absent_gpu_instance_function),
    INSTEAD(vkGetDeviceProcAddr, absent_gpu_device_function),
    INSTEAD(vkCreateInstance, create_instance),
    INSTEAD(vkCreateDevice, create_device),
    INSTEAD(vkGetPhysicalDeviceProperties2, get_properties2),
    INSTEAD(vkGetPhysicalDeviceMemoryProperties, get_memory),
    INSTEAD(vkGetPhysicalDeviceMemoryProperties2, get_memory2),
    INSTEAD(vkAllocateMemory, allocate),
    INSTEAD(vkFreeMemory, release),
    INSTEAD(vkMapMemory, map),
    INSTEAD(vkBindBufferMemory, bind),
    INSTEAD(vkGetBufferDeviceAddress, get_address),
    INSTEAD(vkCmdFillBuffer, fill),
    INSTEAD(vkGetSemaphoreCounterValue, get_progress),
    SKIP(vkInvalidateMappedMemoryRanges),
    SKIP(vkCmdCopyBuffer),
    SKIP(vkQueueSubmit),
    SKIP(vkQueueWaitIdle),
    SKIP(vkWaitSemaphores),
    SKIP(vkGetQueryPoolResults),
};

}  // namespace

PFN_vkVoidFunction absent_gpu_instance_function(VkInstance instance, const char* name) {
  const auto ours = kOurs.find(name);
  return ours != kOurs.end() ? ours->second : instance_function_below(instance, name);
}

PFN_vkVoidFunction absent_gpu_device_function(VkDevice device, const char* name) {
  const auto ours = kOurs.find(name);
  return ours != kOurs.end() ? ours->second : device_function_below(device, name);
}
