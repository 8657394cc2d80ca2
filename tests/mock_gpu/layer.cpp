#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mock_gpu.h"

namespace {

using Lock = std::scoped_lock<std::recursive_mutex>;

/// One of Pumice's submits: one command buffer, one signal, and at most one wait.
struct Submit {
  VkCommandBuffer commands;
  uint64_t ticket;
  VkSemaphore awaited;
  uint64_t awaited_ticket;
};

/// Queues are told apart by the semaphores that they signal.
struct Timeline {
  VkQueue queue;
  std::deque<Submit> held;
};

/// The loader keeps its table in the first word of a queue.
struct CopyEngine {
  void* loader_table;
  VkQueue real;
};

struct Allocation {
  int heap;
  int64_t size;
  /// What the host sees of memory that is not coherent, and what the device does.
  std::vector<std::byte> stale;
  void* fresh = nullptr;
};

struct State {
  std::recursive_mutex mutex;
  VkInstance instance = nullptr;
  PFN_vkGetInstanceProcAddr next_instance_function = nullptr;
  PFN_vkGetDeviceProcAddr next_device_function = nullptr;
  /// The same for every device of the one driver.
  std::map<std::string, PFN_vkVoidFunction, std::less<>> next;

  std::optional<MockDriver> driver;
  bool is_cache_incoherent = false;
  std::optional<int64_t> calls_before_failure;
  MockFailure failure{};
  bool has_failed = false;
  MockLateQueue late_queue = MockLateQueue::Neither;
  CopyEngine copy_engine{};
  std::map<VkSemaphore, Timeline> timelines;

  int64_t live_objects = 0;
  int64_t occupied = 0;
  std::array<int64_t, 2> used{};
  std::array<int64_t, 2> peak{};
  std::map<VkDeviceMemory, Allocation> allocations;
  int64_t invalidated = 0;
  int64_t longest_ragged_copy = 0;
};

State& state() {
  // The loader may call in during exit.
  static auto* const instance = new State;
  return *instance;
}

template <class Function>
Function next_function(std::string_view name) {
  const Lock lock(state().mutex);
  return reinterpret_cast<Function>(state().next.find(name)->second);
}
#define NEXT(name) next_function<PFN_##name>(#name)

template <class Wanted, class Chain>
Wanted* find_in(Chain* chain, VkStructureType type) {
  auto* link = static_cast<const VkBaseInStructure*>(chain->pNext);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Wanted*>(const_cast<VkBaseInStructure*>(link));
}

// Failures.

bool is_due(MockFailure failure) {
  const Lock lock(state().mutex);
  State& mock = state();
  if (mock.failure != failure) return false;
  if (mock.has_failed) return failure == MockFailure::DeviceLost;
  return mock.has_failed = mock.calls_before_failure && (*mock.calls_before_failure)-- == 0;
}

VkResult injected(bool uses_queue) {
  if (uses_queue && is_due(MockFailure::DeviceLost)) return VK_ERROR_DEVICE_LOST;
  return is_due(MockFailure::OutOfMemory) ? VK_ERROR_OUT_OF_DEVICE_MEMORY : VK_SUCCESS;
}

void count_objects(int change) {
  const Lock lock(state().mutex);
  state().live_objects += change;
}

enum class Kind : uint8_t { Plain, Creates, Destroys, UsesQueue };

/// Wraps `Call`, which may fail, and which counts as `Is`.
template <auto Call, Kind Is, class Signature>
struct Wrapped;
template <auto Call, Kind Is, class Result, class... Arguments>
struct Wrapped<Call, Is, Result (*)(Arguments...)> {
  static Result call(Arguments... arguments) {
    if constexpr (Is == Kind::Destroys) {
      count_objects(-1);
      Call()(arguments...);
    } else {
      VkResult result = injected(Is == Kind::UsesQueue);
      if (result == VK_SUCCESS) result = Call()(arguments...);
      if (result == VK_SUCCESS && Is == Kind::Creates) count_objects(1);
      return result;
    }
  }
};

VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                          const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* callbacks,
                          VkPipeline* pipelines) {
  if (!is_due(MockFailure::NullPipeline))
    return NEXT(vkCreateComputePipelines)(device, cache, count, infos, callbacks, pipelines);
  std::fill_n(pipelines, count, nullptr);
  // Success counts as an object made.
  count_objects(-1);
  return VK_SUCCESS;
}

// Properties.

void get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties* properties) {
  NEXT(vkGetPhysicalDeviceProperties)(physical, properties);
  properties->deviceType = std::getenv("MOCK_GPU_INTEGRATED") != nullptr
                               ? VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU
                               : VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (const std::optional<MockDriver>& driver = state().driver; driver && driver->vendor != 0) {
    properties->vendorID = driver->vendor;
    properties->deviceID = driver->model;
  }
}

void get_properties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2* properties) {
  NEXT(vkGetPhysicalDeviceProperties2)(physical, properties);
  const std::optional<MockDriver>& driver = state().driver;
  if (!driver) return;
  if (auto* const v11 = find_in<VkPhysicalDeviceVulkan11Properties>(
          properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)) {
    std::ranges::fill(v11->deviceUUID, 0);
    v11->deviceUUID[0] = driver->uuid;
    v11->deviceLUID[0] = driver->luid;
    v11->deviceLUIDValid = driver->luid != 0 ? VK_TRUE : VK_FALSE;
  }
  if (auto* const v12 = find_in<VkPhysicalDeviceVulkan12Properties>(
          properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)) {
    v12->driverID = static_cast<VkDriverId>(driver->id);
    v12->roundingModeIndependence =
        static_cast<VkShaderFloatControlsIndependence>(driver->rounding_independence);
    v12->shaderRoundingModeRTEFloat16 = driver->rounding_widths / 16 % 2;
    v12->shaderRoundingModeRTEFloat32 = driver->rounding_widths / 32 % 2;
    v12->shaderRoundingModeRTEFloat64 = driver->rounding_widths / 64 % 2;
    v12->denormBehaviorIndependence =
        static_cast<VkShaderFloatControlsIndependence>(driver->subnormal_independence);
    v12->shaderDenormPreserveFloat16 = driver->subnormal_widths / 16 % 2;
    v12->shaderDenormPreserveFloat32 = driver->subnormal_widths / 32 % 2;
    v12->shaderDenormPreserveFloat64 = driver->subnormal_widths / 64 % 2;
  }
}

// Heaps.

constexpr std::array kHeapBytes{kMockOwnHeapBytes, kMockHostHeapBytes};
constexpr uint32_t kCachedType = 2;

void get_memory(VkPhysicalDevice /*physical*/, VkPhysicalDeviceMemoryProperties* memory) {
  constexpr VkMemoryPropertyFlags kVisible =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  *memory = {3,
             {{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0},
              {kVisible, 1},
              {kVisible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 1}},
             2,
             {{kMockOwnHeapBytes, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {kMockHostHeapBytes, 0}}};
  if (state().is_cache_incoherent)
    memory->memoryTypes[kCachedType].propertyFlags ^= VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
}

void get_memory2(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties2* memory) {
  get_memory(physical, &memory->memoryProperties);
  auto* const budget = find_in<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(
      memory, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);
  if (budget == nullptr) return;
  const Lock lock(state().mutex);
  std::ranges::copy(kHeapBytes, budget->heapBudget);
  std::ranges::copy(state().used, budget->heapUsage);
}

void get_requirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* requirements) {
  NEXT(vkGetBufferMemoryRequirements)(device, buffer, requirements);
  requirements->memoryTypeBits = 0b111;
}

/// A type of the real device that can stand for any of the mock's.
uint32_t real_memory_type = 0;

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                  VkDeviceMemory* memory) {
  const Lock lock(state().mutex);
  State& mock = state();
  const int heap = info->memoryTypeIndex == 0 ? 0 : 1;
  const auto size = static_cast<int64_t>(info->allocationSize);
  if (mock.used[heap] + size + (heap == 0 ? mock.occupied : 0) > kHeapBytes[heap])
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkMemoryAllocateInfo real = *info;
  real.memoryTypeIndex = real_memory_type;
  const VkResult result = NEXT(vkAllocateMemory)(device, &real, callbacks, memory);
  if (result != VK_SUCCESS) return result;
  const bool is_incoherent = mock.is_cache_incoherent && info->memoryTypeIndex == kCachedType;
  mock.allocations[*memory] = {heap, size, std::vector<std::byte>(is_incoherent ? size : 0)};
  mock.peak[heap] = std::max(mock.peak[heap], mock.used[heap] += size);
  return result;
}

void release(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
  const Lock lock(state().mutex);
  const Allocation freed = std::move(state().allocations.extract(memory).mapped());
  state().used[freed.heap] -= freed.size;
  NEXT(vkFreeMemory)(device, memory, callbacks);
}

VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
             VkMemoryMapFlags flags, void** data) {
  const Lock lock(state().mutex);
  const VkResult result = NEXT(vkMapMemory)(device, memory, offset, size, flags, data);
  Allocation& allocation = state().allocations.at(memory);
  if (!allocation.stale.empty()) allocation.fresh = std::exchange(*data, allocation.stale.data());
  return result;
}

VkResult invalidate(VkDevice /*device*/, uint32_t count, const VkMappedMemoryRange* ranges) {
  constexpr VkDeviceSize kLargestAtom = 256;
  if (is_due(MockFailure::StaleCache)) return VK_ERROR_OUT_OF_HOST_MEMORY;
  const Lock lock(state().mutex);
  for (const VkMappedMemoryRange& range : std::span(ranges, count)) {
    Allocation& allocation = state().allocations.at(range.memory);
    const VkDeviceSize rest = allocation.stale.size() - range.offset;
    const VkDeviceSize size = range.size == VK_WHOLE_SIZE ? rest : range.size;
    if (range.offset % kLargestAtom != 0 || size > rest || (size % kLargestAtom != 0 && size != rest))
      return VK_ERROR_VALIDATION_FAILED_EXT;
    std::memcpy(&allocation.stale.at(range.offset), static_cast<std::byte*>(allocation.fresh) + range.offset,
                size);
    state().invalidated += static_cast<int64_t>(size);
  }
  return VK_SUCCESS;
}

void copy_buffer(VkCommandBuffer commands, VkBuffer source, VkBuffer destination, uint32_t count,
                 const VkBufferCopy* regions) {
  const Lock lock(state().mutex);
  for (const VkBufferCopy& region : std::span(regions, count)) {
    if ((region.srcOffset | region.dstOffset | region.size) % 4 == 0) continue;
    state().longest_ragged_copy = std::max(state().longest_ragged_copy, static_cast<int64_t>(region.size));
  }
  NEXT(vkCmdCopyBuffer)(commands, source, destination, count, regions);
}

// Queues. The copy engine is family 1, and is really the same queue as family 0.

void get_families(VkPhysicalDevice physical, uint32_t* count, VkQueueFamilyProperties* families) {
  if (families != nullptr) {
    NEXT(vkGetPhysicalDeviceQueueFamilyProperties)(physical, &(*count = 1), families);
    families[1] = {VK_QUEUE_TRANSFER_BIT, 1, 0, {1, 1, 1}};
  }
  *count = 2;
}

void get_queue(VkDevice device, uint32_t family, uint32_t index, VkQueue* queue) {
  NEXT(vkGetDeviceQueue)(device, 0, index, queue);
  if (family == 0) return;
  state().copy_engine = {*reinterpret_cast<void**>(*queue), *queue};
  *queue = reinterpret_cast<VkQueue>(&state().copy_engine);
}

VkQueue real_queue(VkQueue queue) {
  return queue == reinterpret_cast<VkQueue>(&state().copy_engine) ? state().copy_engine.real : queue;
}

VkResult create_pool(VkDevice device, const VkCommandPoolCreateInfo* info,
                     const VkAllocationCallbacks* callbacks, VkCommandPool* pool) {
  VkCommandPoolCreateInfo real = *info;
  real.queueFamilyIndex = 0;
  return NEXT(vkCreateCommandPool)(device, &real, callbacks, pool);
}

VkResult create_buffer(VkDevice device, const VkBufferCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkBuffer* buffer) {
  VkBufferCreateInfo real = *info;
  real.sharingMode = VK_SHARING_MODE_EXCLUSIVE;
  return NEXT(vkCreateBuffer)(device, &real, callbacks, buffer);
}

/// Passes on the held submits up to `ticket`, each after the one that it waits for.
void run_through(VkSemaphore semaphore, uint64_t ticket) {
  const Lock lock(state().mutex);
  auto& [queue, held] = state().timelines[semaphore];
  for (; !held.empty() && held.front().ticket <= ticket; held.pop_front()) {
    const Submit& submit = held.front();
    const uint32_t waits = submit.awaited != nullptr ? 1 : 0;
    if (waits > 0) run_through(submit.awaited, submit.awaited_ticket);
    const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkTimelineSemaphoreSubmitInfo tickets{VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                nullptr,
                                                waits,
                                                &submit.awaited_ticket,
                                                1,
                                                &submit.ticket};
    const VkSubmitInfo info{
        VK_STRUCTURE_TYPE_SUBMIT_INFO,        &tickets,         waits, &submit.awaited, &stages,
        submit.commands != nullptr ? 1U : 0U, &submit.commands, 1,     &semaphore};
    NEXT(vkQueueSubmit)(queue, 1, &info, nullptr);
  }
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* info, VkFence fence) {
  // An application's own.
  if (info->signalSemaphoreCount == 0) return NEXT(vkQueueSubmit)(queue, count, info, fence);
  const Lock lock(state().mutex);
  const auto* const tickets = static_cast<const VkTimelineSemaphoreSubmitInfo*>(info->pNext);
  const bool waits = info->waitSemaphoreCount > 0;
  Timeline& timeline = state().timelines[*info->pSignalSemaphores];
  timeline.queue = real_queue(queue);
  timeline.held.push_back({is_due(MockFailure::CancelledInSilence) ? nullptr : *info->pCommandBuffers,
                           *tickets->pSignalSemaphoreValues, waits ? *info->pWaitSemaphores : nullptr,
                           waits ? *tickets->pWaitSemaphoreValues : 0});
  const MockLateQueue role = timeline.queue == queue ? MockLateQueue::Compute : MockLateQueue::Transfer;
  if (role != state().late_queue) run_through(*info->pSignalSemaphores, UINT64_MAX);
  return VK_SUCCESS;
}

VkResult wait(VkDevice device, const VkSemaphoreWaitInfo* info, uint64_t timeout) {
  run_through(*info->pSemaphores, *info->pValues);
  return NEXT(vkWaitSemaphores)(device, info, timeout);
}

VkResult wait_until_idle(VkQueue queue) {
  const Lock lock(state().mutex);
  for (const auto& [semaphore, timeline] : state().timelines) run_through(semaphore, UINT64_MAX);
  return NEXT(vkQueueWaitIdle)(real_queue(queue));
}

// The loader's interface.

/// Takes this layer's link off the chain that the loader passes down.
template <class LayerInfo, class CreateInfo>
auto* take_link(const CreateInfo* info, VkStructureType type) {
  auto* layers = find_in<LayerInfo>(info, type);
  while (layers->function != VK_LAYER_LINK_INFO) layers = find_in<LayerInfo>(layers, type);
  return std::exchange(layers->u.pLayerInfo, layers->u.pLayerInfo->pNext);
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkInstance* instance) {
  const auto find = state().next_instance_function =
      take_link<VkLayerInstanceCreateInfo>(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          ->pfnNextGetInstanceProcAddr;
  const VkResult result =
      reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"))(info, callbacks, instance);
  state().instance = *instance;
  return result;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkDevice* device) {
  VkPhysicalDeviceMemoryProperties memory;
  NEXT(vkGetPhysicalDeviceMemoryProperties)(physical, &memory);
  while ((memory.memoryTypes[real_memory_type].propertyFlags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) == 0)
    ++real_memory_type;
  state().next_device_function =
      take_link<VkLayerDeviceCreateInfo>(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
          ->pfnNextGetDeviceProcAddr;
  VkDeviceCreateInfo real = *info;
  real.queueCreateInfoCount = 1;
  const auto create = state().next_instance_function(state().instance, "vkCreateDevice");
  return reinterpret_cast<PFN_vkCreateDevice>(create)(physical, &real, callbacks, device);
}

#define REPLACE(name, function) {#name, reinterpret_cast<PFN_vkVoidFunction>(function)}
#define WRAP(name, kind, function) \
  REPLACE(name, (Wrapped<[] { return function; }, Kind::kind, PFN_##name>::call))
#define PASS(name, kind) WRAP(name, kind, NEXT(name))
#define OBJECT(type) PASS(vkCreate##type, Creates), PASS(vkDestroy##type, Destroys)

/// `below` is what the next layer has for `name`.
PFN_vkVoidFunction intercept(std::string_view name, PFN_vkVoidFunction below) {
  static const auto& ours = *new std::map<std::string_view, PFN_vkVoidFunction>{
      REPLACE(vkGetPhysicalDeviceProperties, get_properties),
      REPLACE(vkGetPhysicalDeviceProperties2, get_properties2),
      REPLACE(vkGetPhysicalDeviceMemoryProperties, get_memory),
      REPLACE(vkGetPhysicalDeviceMemoryProperties2, get_memory2),
      REPLACE(vkGetPhysicalDeviceQueueFamilyProperties, get_families),
      REPLACE(vkGetBufferMemoryRequirements, get_requirements),
      REPLACE(vkCmdCopyBuffer, copy_buffer),
      REPLACE(vkGetDeviceQueue, get_queue),
      REPLACE(vkQueueWaitIdle, wait_until_idle),
      WRAP(vkCreateDevice, Creates, create_device),
      PASS(vkDestroyDevice, Destroys),
      WRAP(vkAllocateMemory, Creates, allocate),
      WRAP(vkFreeMemory, Destroys, release),
      WRAP(vkCreateBuffer, Creates, create_buffer),
      PASS(vkDestroyBuffer, Destroys),
      WRAP(vkCreateCommandPool, Creates, create_pool),
      PASS(vkDestroyCommandPool, Destroys),
      WRAP(vkCreateComputePipelines, Creates, create_pipelines),
      PASS(vkDestroyPipeline, Destroys),
      OBJECT(PipelineCache),
      OBJECT(PipelineLayout),
      OBJECT(QueryPool),
      OBJECT(Semaphore),
      OBJECT(ShaderModule),
      PASS(vkAllocateCommandBuffers, Plain),
      PASS(vkBeginCommandBuffer, Plain),
      PASS(vkEndCommandBuffer, Plain),
      PASS(vkBindBufferMemory, Plain),
      WRAP(vkMapMemory, Plain, map),
      WRAP(vkInvalidateMappedMemoryRanges, Plain, invalidate),
      PASS(vkGetPipelineCacheData, Plain),
      WRAP(vkQueueSubmit, UsesQueue, submit),
      WRAP(vkWaitSemaphores, UsesQueue, wait),
      PASS(vkGetSemaphoreCounterValue, UsesQueue),
      PASS(vkGetQueryPoolResults, UsesQueue),
  };
  const auto found = ours.find(name);
  if (found == ours.end() || below == nullptr) return below;
  const Lock lock(state().mutex);
  state().next[std::string(name)] = below;
  return found->second;
}

}  // namespace

extern "C" {

PFN_vkVoidFunction mock_gpu_device_function(VkDevice device, const char* name) {
  if (std::string_view(name) == "vkGetDeviceProcAddr")
    return reinterpret_cast<PFN_vkVoidFunction>(mock_gpu_device_function);
  return intercept(name, state().next_device_function(device, name));
}

PFN_vkVoidFunction mock_gpu_instance_function(VkInstance instance, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkGetInstanceProcAddr")
    return reinterpret_cast<PFN_vkVoidFunction>(mock_gpu_instance_function);
  if (wanted == "vkCreateInstance") return reinterpret_cast<PFN_vkVoidFunction>(create_instance);
  // The loader asks for this one with no instance.
  const PFN_vkVoidFunction below =
      state().next_instance_function(instance != nullptr ? instance : state().instance, name);
  const bool is_of_instance = wanted == "vkCreateDevice" || wanted.starts_with("vkGetPhysicalDevice");
  return is_of_instance ? intercept(name, below) : below;
}

void mock_gpu_pose_as(const MockDriver* driver) {
  state().driver = driver != nullptr ? std::optional(*driver) : std::nullopt;
}

void mock_gpu_make_cache_incoherent(bool is_incoherent) { state().is_cache_incoherent = is_incoherent; }

void mock_gpu_fail_after(int64_t calls, MockFailure failure) {
  const Lock lock(state().mutex);
  state().calls_before_failure = calls;
  state().failure = failure;
}

bool mock_gpu_recover() {
  const Lock lock(state().mutex);
  state().calls_before_failure.reset();
  return std::exchange(state().has_failed, false);
}

void mock_gpu_delay(MockLateQueue queue) { state().late_queue = queue; }

void mock_gpu_occupy(int64_t bytes) { state().occupied = bytes; }

int64_t mock_gpu_live_objects() { return state().live_objects; }

int64_t mock_gpu_take_peak(int heap) { return std::exchange(state().peak.at(heap), state().used.at(heap)); }

int64_t mock_gpu_take_invalidated() { return std::exchange(state().invalidated, 0); }

int64_t mock_gpu_take_longest_ragged_copy() { return std::exchange(state().longest_ragged_copy, 0); }
}
