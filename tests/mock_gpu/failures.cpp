#include "failures.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace mock_gpu {
namespace {

struct Failures {
  std::optional<int64_t> calls_before_failure;
  MockFailure failure{};
  bool has_failed = false;
  int64_t live_objects = 0;
};

Failures& failures() { return lasting<Failures>(); }

}  // namespace

bool is_due(MockFailure failure) {
  const Lock lock(mutex());
  Failures& mock = failures();
  if (mock.failure != failure) return false;
  if (mock.has_failed)
    return failure == MockFailure::DeviceLost || failure == MockFailure::IncompletePipelineCache;
  return mock.has_failed = mock.calls_before_failure && (*mock.calls_before_failure)-- == 0;
}

VkResult injected(bool uses_queue) {
  if (uses_queue && is_due(MockFailure::DeviceLost)) return VK_ERROR_DEVICE_LOST;
  return is_due(MockFailure::OutOfMemory) ? VK_ERROR_OUT_OF_DEVICE_MEMORY : VK_SUCCESS;
}

void count_objects(int change) {
  const Lock lock(mutex());
  failures().live_objects += change;
}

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

VkResult read_pipeline_cache(VkDevice device, VkPipelineCache cache, size_t* size, void* data) {
  const VkResult result = NEXT(vkGetPipelineCacheData)(device, cache, size, data);
  return data != nullptr && is_due(MockFailure::IncompletePipelineCache) ? VK_INCOMPLETE : result;
}

extern "C" {

void mock_gpu_fail_after(int64_t calls, MockFailure failure) {
  const Lock lock(mutex());
  failures().calls_before_failure = calls;
  failures().failure = failure;
}

bool mock_gpu_recover() {
  const Lock lock(mutex());
  failures().calls_before_failure.reset();
  return std::exchange(failures().has_failed, false);
}

int64_t mock_gpu_live_objects() { return failures().live_objects; }
}

}  // namespace mock_gpu
