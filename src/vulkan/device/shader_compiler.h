#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/chores.h"
#include "base/disk_cache.h"
#include "base/lru_cache.h"
#include "vulkan/device/device.h"

namespace pumice::vulkan {

struct Pipeline;

struct Shader {
  /// Names the files that PUMICE_DUMP writes.
  std::string name;
  std::string source;
  /// Whether every subgroup must be whole, and of `Traits::subgroup_size`.
  bool full_subgroups = false;
};

/// A pipeline that is there once its chore is done.
struct PromisedPipeline {
  explicit PromisedPipeline(std::function<std::shared_ptr<const Pipeline>()> build)
      : chore([this, build = std::move(build)] { pipeline = build(); }) {}

  Chore chore;
  std::shared_ptr<const Pipeline> pipeline;
};

/// Turns GLSL into pipelines, remembering them in memory and both steps of the way on disk.
/// Needs one caller at a time.
class ShaderCompiler {
 public:
  explicit ShaderCompiler(const Device& device);

  /// Its chore must not run after this compiler has gone.
  std::shared_ptr<const PromisedPipeline> promise(Shader shader);

 private:
  std::vector<uint32_t> to_spirv(const Shader& shader) const;
  std::shared_ptr<const Pipeline> build(const Shader& shader) const;

  const Device& device_;
  std::string driver_identity_;
  /// Whether PUMICE_DUMP also gets what the driver says of each pipeline.
  bool reports_;
  DiskCache disk_;
  LruCache<PromisedPipeline> pipelines_;
};

}  // namespace pumice::vulkan
