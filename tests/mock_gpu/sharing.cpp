#include "sharing.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "heaps.h"
#include "mock_gpu.h"
#include "queues.h"
#include "vulkan/device/win32.h"

namespace mock_gpu {
namespace {

constexpr std::string_view kExtensions[] = {
    VK_KHR_EXTERNAL_MEMORY_WIN32_EXTENSION_NAME,   VK_KHR_EXTERNAL_SEMAPHORE_WIN32_EXTENSION_NAME,
    VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,      VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME,
    VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME, VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME};

/// What a handle refers to.
struct Payload {
  MockShared kind;
  /// The memory's size, or the fence's first value.
  uint64_t number;
  /// The rest are set by its import.
  VkDevice device = nullptr;
  VkSemaphore semaphore = nullptr;
  void* contents = nullptr;
};

struct Import {
  VkExternalMemoryHandleTypeFlags type;
  VkBuffer dedicated_to;
};

struct Sharing {
  bool is_mocked = false;
  MockSharing driver;
  std::set<std::string, std::less<>> enabled;
  /// A handle is a temporary file, whose size is its key here.
  std::map<int64_t, Payload> payloads;
  std::map<VkBuffer, VkExternalMemoryHandleTypeFlags> buffer_types;
  std::map<VkDeviceMemory, Import> imports;
  std::map<VkSemaphore, bool> is_timeline;
  std::string history;
};

Sharing& sharing() { return lasting<Sharing>(); }

int descriptor_of(HANDLE handle) { return static_cast<int>(reinterpret_cast<intptr_t>(handle)); }

Payload* find_payload(int descriptor) {
  struct stat file{};
  if (fstat(descriptor, &file) != 0) return nullptr;
  const auto found = sharing().payloads.find(file.st_size);
  return found != sharing().payloads.end() ? &found->second : nullptr;
}

Payload* find_memory(int descriptor, VkExternalMemoryHandleTypeFlagBits type) {
  static const std::map<MockShared, VkExternalMemoryHandleTypeFlagBits> types{
      {MockShared::Resource, VK_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE_BIT},
      {MockShared::Heap, VK_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP_BIT},
      {MockShared::DmaBuf, VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT}};
  Payload* const payload = find_payload(descriptor);
  return payload != nullptr && types.contains(payload->kind) && types.at(payload->kind) == type ? payload
                                                                                                : nullptr;
}

/// A dma-buf is on the host, where the type that a buffer would otherwise get is not.
uint32_t memory_types(const Payload& payload) { return payload.kind == MockShared::DmaBuf ? 0b100 : 0b011; }

bool is_dedicated_only(VkExternalMemoryHandleTypeFlags type) {
  return type != VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT && sharing().driver.dedicates_all;
}

VkResult broken(const std::string& rule) {
  note("broke " + rule);
  return VK_ERROR_VALIDATION_FAILED_EXT;
}

VkResult name_types(int descriptor, VkExternalMemoryHandleTypeFlagBits type, uint32_t& types) {
  const Lock lock(mutex());
  const Payload* const payload = find_memory(descriptor, type);
  if (payload == nullptr) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  types = sharing().driver.names_memory_types ? memory_types(*payload) : 0;
  return VK_SUCCESS;
}

VkResult get_win32_types(VkDevice /*device*/, VkExternalMemoryHandleTypeFlagBits type, HANDLE handle,
                         VkMemoryWin32HandlePropertiesKHR* properties) {
  if (properties->sType != VK_STRUCTURE_TYPE_MEMORY_WIN32_HANDLE_PROPERTIES_KHR)
    return broken("VkMemoryWin32HandlePropertiesKHR-sType-sType");
  return name_types(descriptor_of(handle), type, properties->memoryTypeBits);
}

VkResult get_fd_types(VkDevice /*device*/, VkExternalMemoryHandleTypeFlagBits type, int descriptor,
                      VkMemoryFdPropertiesKHR* properties) {
  return name_types(descriptor, type, properties->memoryTypeBits);
}

VkResult import_fence(VkDevice device, VkSemaphore semaphore, VkSemaphoreImportFlags flags, int descriptor,
                      MockShared kind) {
  const Lock lock(mutex());
  Payload* const payload = find_payload(descriptor);
  if (payload == nullptr || payload->kind != kind) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  if (flags != 0) return broken("the rule that a timeline's import is permanent");
  if (!sharing().is_timeline.at(semaphore)) return broken("the rule that a semaphore keeps its type");
  payload->device = device;
  payload->semaphore = semaphore;
  if (payload->number > 0) mock_gpu_signal(descriptor, payload->number);
  return VK_SUCCESS;
}

VkResult import_win32_fence(VkDevice device, const VkImportSemaphoreWin32HandleInfoKHR* info) {
  if (info->sType != VK_STRUCTURE_TYPE_IMPORT_SEMAPHORE_WIN32_HANDLE_INFO_KHR)
    return broken("VkImportSemaphoreWin32HandleInfoKHR-sType-sType");
  if (info->name != nullptr) return broken("VkImportSemaphoreWin32HandleInfoKHR-handle-01469");
  if (info->handleType != VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE_BIT)
    return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  return import_fence(device, info->semaphore, info->flags, descriptor_of(info->handle), MockShared::Fence);
}

VkResult import_fd_fence(VkDevice device, const VkImportSemaphoreFdInfoKHR* info) {
  if (info->handleType != VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT)
    return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  const VkResult result = import_fence(device, info->semaphore, info->flags, info->fd, MockShared::Timeline);
  if (result == VK_SUCCESS) close(info->fd);
  return result;
}

/// The rule that an import of `payload` breaks, or null.
const char* rule_broken_by(const VkMemoryAllocateInfo& info, const Payload& payload, const Import& import) {
  const auto* const flags =
      find_in<VkMemoryAllocateFlagsInfo>(&info, VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO);
  if (flags == nullptr || (flags->flags & VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT) == 0)
    return "vkBindBufferMemory-bufferDeviceAddress-03339";
  if ((memory_types(payload) >> info.memoryTypeIndex & 1U) == 0)
    return "VkMemoryAllocateInfo-memoryTypeIndex-00645";
  if (payload.kind == MockShared::Heap && info.allocationSize != payload.number)
    return "VkMemoryAllocateInfo-allocationSize-00647";
  if (is_dedicated_only(import.type) && import.dedicated_to == nullptr)
    return "vkBindBufferMemory-buffer-01444";
  const char* const extension = payload.kind == MockShared::DmaBuf
                                    ? VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME
                                    : VK_KHR_EXTERNAL_MEMORY_WIN32_EXTENSION_NAME;
  return sharing().enabled.contains(extension) ? nullptr : "VkMemoryAllocateInfo-pNext-pNext";
}

std::string family_name(uint32_t family) {
  return family == VK_QUEUE_FAMILY_EXTERNAL      ? "external"
         : family == VK_QUEUE_FAMILY_FOREIGN_EXT ? "foreign"
                                                 : std::to_string(family);
}

}  // namespace

PFN_vkVoidFunction sharing_function(std::string_view name) {
  const Lock lock(mutex());
  const auto offer = [](const char* extension, auto function) {
    return sharing().enabled.contains(extension) ? reinterpret_cast<PFN_vkVoidFunction>(function) : nullptr;
  };
  if (!sharing().is_mocked) return nullptr;
  if (name == "vkGetMemoryWin32HandlePropertiesKHR")
    return offer(VK_KHR_EXTERNAL_MEMORY_WIN32_EXTENSION_NAME, get_win32_types);
  if (name == "vkGetMemoryFdPropertiesKHR")
    return offer(VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, get_fd_types);
  if (name == "vkImportSemaphoreWin32HandleKHR")
    return offer(VK_KHR_EXTERNAL_SEMAPHORE_WIN32_EXTENSION_NAME, import_win32_fence);
  if (name == "vkImportSemaphoreFdKHR")
    return offer(VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME, import_fd_fence);
  return nullptr;
}

void note(const std::string& event) {
  const Lock lock(mutex());
  if (sharing().is_mocked && !sharing().history.ends_with(event + "\n")) sharing().history += event + "\n";
}

VkResult list_extensions(VkPhysicalDevice physical, const char* layer, uint32_t* count,
                         VkExtensionProperties* extensions) {
  const auto list = NEXT(vkEnumerateDeviceExtensionProperties);
  if (layer != nullptr) return list(physical, layer, count, extensions);
  uint32_t real_count = 0;
  list(physical, nullptr, &real_count, nullptr);
  std::vector<VkExtensionProperties> all(real_count);
  list(physical, nullptr, &real_count, all.data());
  const auto offer = [&](std::string_view name, bool is_offered) {
    std::erase_if(all, [&](const VkExtensionProperties& each) { return each.extensionName == name; });
    if (is_offered) name.copy(all.emplace_back().extensionName, name.size());
  };
  // The heaps are the mock's own, so it knows their budget even if the driver does not.
  offer(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME, true);
  if (sharing().is_mocked) {
    for (const std::string_view name : kExtensions) offer(name, sharing().driver.has_extensions);
  }
  const auto total = static_cast<uint32_t>(all.size());
  *count = extensions != nullptr ? std::min(*count, total) : total;
  if (extensions != nullptr) std::copy_n(all.begin(), *count, extensions);
  return *count < total ? VK_INCOMPLETE : VK_SUCCESS;
}

void note_extensions(const VkDeviceCreateInfo& info) {
  const Lock lock(mutex());
  sharing().enabled = {info.ppEnabledExtensionNames,
                       info.ppEnabledExtensionNames + info.enabledExtensionCount};
}

void get_buffer_sharing(VkPhysicalDevice physical, const VkPhysicalDeviceExternalBufferInfo* info,
                        VkExternalBufferProperties* properties) {
  if (!sharing().is_mocked)
    return NEXT(vkGetPhysicalDeviceExternalBufferProperties)(physical, info, properties);
  VkExternalMemoryFeatureFlags features = 0;
  if (sharing().driver.imports) features |= VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT;
  if (is_dedicated_only(info->handleType)) features |= VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT;
  properties->externalMemoryProperties = {features, 0, static_cast<VkFlags>(info->handleType)};
}

void get_semaphore_sharing(VkPhysicalDevice physical, const VkPhysicalDeviceExternalSemaphoreInfo* info,
                           VkExternalSemaphoreProperties* properties) {
  if (!sharing().is_mocked)
    return NEXT(vkGetPhysicalDeviceExternalSemaphoreProperties)(physical, info, properties);
  const auto* const type =
      find_in<VkSemaphoreTypeCreateInfo>(info, VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
  const bool is_timeline = type != nullptr && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE;
  const bool imports = sharing().driver.imports && (sharing().driver.lists_timelines || !is_timeline);
  properties->externalSemaphoreFeatures = imports ? VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT : 0;
}

VkResult create_sharable_buffer(VkDevice device, const VkBufferCreateInfo* info,
                                const VkAllocationCallbacks* callbacks, VkBuffer* buffer) {
  const Lock lock(mutex());
  if (!sharing().is_mocked) return create_buffer(device, info, callbacks, buffer);
  const auto* const external =
      find_in<VkExternalMemoryBufferCreateInfo>(info, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO);
  if (external != nullptr && info->sharingMode != VK_SHARING_MODE_EXCLUSIVE)
    return broken("VkBufferMemoryBarrier-None-09049");
  VkBufferCreateInfo plain = *info;
  plain.pNext = nullptr;
  const VkResult result = create_buffer(device, &plain, callbacks, buffer);
  if (result == VK_SUCCESS) sharing().buffer_types[*buffer] = external != nullptr ? external->handleTypes : 0;
  return result;
}

VkResult allocate_or_import(VkDevice device, const VkMemoryAllocateInfo* info,
                            const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  const Lock lock(mutex());
  const auto* const win32 =
      find_in<VkImportMemoryWin32HandleInfoKHR>(info, VK_STRUCTURE_TYPE_IMPORT_MEMORY_WIN32_HANDLE_INFO_KHR);
  const auto* const fd = find_in<VkImportMemoryFdInfoKHR>(info, VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR);
  if (!sharing().is_mocked || (win32 == nullptr && fd == nullptr)) {
    const VkResult result = allocate(device, info, callbacks, memory);
    if (result == VK_SUCCESS) sharing().imports.erase(*memory);
    return result;
  }
  if (win32 != nullptr && win32->name != nullptr)
    return broken("VkImportMemoryWin32HandleInfoKHR-handle-01441");
  const VkExternalMemoryHandleTypeFlagBits type = fd != nullptr ? fd->handleType : win32->handleType;
  Payload* const payload = find_memory(fd != nullptr ? fd->fd : descriptor_of(win32->handle), type);
  if (payload == nullptr) return VK_ERROR_INVALID_EXTERNAL_HANDLE;
  const auto* const dedication =
      find_in<VkMemoryDedicatedAllocateInfo>(info, VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO);
  const Import import{static_cast<VkFlags>(type), dedication != nullptr ? dedication->buffer : nullptr};
  if (const char* const rule = rule_broken_by(*info, *payload, import)) return broken(rule);

  const VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                        VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo plain{info->sType, &flags, info->allocationSize, info->memoryTypeIndex};
  const VkResult result = allocate(device, &plain, callbacks, memory);
  if (result != VK_SUCCESS) return result;
  sharing().imports[*memory] = import;
  note(std::string(dedication != nullptr ? "dedicated " : "") + "import as type " +
       std::to_string(info->memoryTypeIndex));
  if (fd != nullptr) close(fd->fd);
  return NEXT(vkMapMemory)(device, *memory, 0, VK_WHOLE_SIZE, 0, &payload->contents);
}

VkResult bind(VkDevice device, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset) {
  const Lock lock(mutex());
  if (const auto found = sharing().imports.find(memory); found != sharing().imports.end()) {
    const auto& [type, dedicated_to] = found->second;
    if ((sharing().buffer_types.at(buffer) & type) == 0) return broken("vkBindBufferMemory-memory-02985");
    if (dedicated_to != nullptr && (dedicated_to != buffer || offset != 0))
      return broken("vkBindBufferMemory-memory-01508");
  }
  return NEXT(vkBindBufferMemory)(device, buffer, memory, offset);
}

VkResult create_semaphore(VkDevice device, const VkSemaphoreCreateInfo* info,
                          const VkAllocationCallbacks* callbacks, VkSemaphore* semaphore) {
  const Lock lock(mutex());
  const VkResult result = NEXT(vkCreateSemaphore)(device, info, callbacks, semaphore);
  const auto* const type =
      find_in<VkSemaphoreTypeCreateInfo>(info, VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
  if (result == VK_SUCCESS)
    sharing().is_timeline[*semaphore] = type != nullptr && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE;
  return result;
}

void barrier(VkCommandBuffer commands, VkPipelineStageFlags before, VkPipelineStageFlags after,
             VkDependencyFlags flags, uint32_t global_count, const VkMemoryBarrier* globals,
             uint32_t buffer_count, const VkBufferMemoryBarrier* buffers, uint32_t image_count,
             const VkImageMemoryBarrier* images) {
  for (const VkBufferMemoryBarrier& each : std::span(buffers, buffer_count)) {
    note(std::to_string(each.size) + " bytes at " + std::to_string(each.offset) + " go from " +
         family_name(each.srcQueueFamilyIndex) + " to " + family_name(each.dstQueueFamilyIndex));
  }
  NEXT(vkCmdPipelineBarrier)(commands, before, after, flags, global_count, globals, buffer_count, buffers,
                             image_count, images);
}

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  note("kernels");
  NEXT(vkCmdDispatch)(commands, x, y, z);
}

extern "C" {

void mock_gpu_share_as(const MockSharing* driver) {
  const Lock lock(mutex());
  sharing().is_mocked = driver != nullptr;
  if (driver != nullptr) sharing().driver = *driver;
  sharing().history.clear();
}

int mock_gpu_create_shared(MockShared kind, uint64_t number) {
  const Lock lock(mutex());
  const std::string name(sharing().payloads.size() + 1, 'x');
  sharing().payloads[std::ssize(name)] = {kind, number};
  std::FILE* const file = std::tmpfile();
  std::fputs(name.c_str(), file);
  const int descriptor = dup(fileno(file));
  std::fclose(file);
  return descriptor;
}

void* mock_gpu_contents(int memory) {
  const Lock lock(mutex());
  return find_payload(memory)->contents;
}

void mock_gpu_signal(int fence, uint64_t value) {
  const Lock lock(mutex());
  const Payload& payload = *find_payload(fence);
  const VkSemaphoreSignalInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, payload.semaphore,
                                   value};
  NEXT(vkSignalSemaphore)(payload.device, &info);
}

bool mock_gpu_reaches(int fence, uint64_t value, uint64_t milliseconds) {
  const Payload payload = [&] {
    const Lock lock(mutex());
    return *find_payload(fence);
  }();
  const VkSemaphoreWaitInfo info{
      VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &payload.semaphore, &value};
  return NEXT(vkWaitSemaphores)(payload.device, &info, milliseconds * 1'000'000) == VK_SUCCESS;
}

const char* mock_gpu_take_history() {
  const Lock lock(mutex());
  thread_local std::string taken;
  taken = std::exchange(sharing().history, {});
  return taken.c_str();
}
}

}  // namespace mock_gpu
