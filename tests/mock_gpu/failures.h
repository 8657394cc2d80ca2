#pragma once

#include "chain.h"
#include "mock_gpu.h"

/// Makes calls fail on request, and counts the objects that are alive.
namespace mock_gpu {

bool is_due(MockFailure failure);
VkResult injected(bool uses_queue);
void count_objects(int change);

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
                          VkPipeline* pipelines);
VkResult read_pipeline_cache(VkDevice device, VkPipelineCache cache, size_t* size, void* data);

}  // namespace mock_gpu
