#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/disk_cache.h"
#include "base/lru_cache.h"
#include "vulkan/device/device.h"

namespace pumice::vulkan {

struct Pipeline;

struct Shader {
  /// Names the files that PUMICE_DUMP writes.
  std::string name;
  std::string source;
  /// Whether every subgroup must be whole, and of the size that the device reports.
  bool full_subgroups = false;
};

/// Turns GLSL into pipelines, remembering them in memory and both steps of the way on disk.
/// Needs one caller at a time.
class ShaderCompiler {
 public:
  explicit ShaderCompiler(const Device& device);

  /// A pipeline for each shader. New ones are compiled in parallel.
  std::vector<std::shared_ptr<const Pipeline>> compile(std::span<const Shader> shaders);

 private:
  std::vector<uint32_t> to_spirv(const Shader& shader) const;
  std::shared_ptr<const Pipeline> build(const Shader& shader) const;

  const Device& device_;
  std::string driver_identity_;
  DiskCache disk_;
  LruCache<Pipeline> pipelines_;
};

}  // namespace pumice::vulkan
