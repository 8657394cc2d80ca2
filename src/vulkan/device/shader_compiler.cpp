#include "vulkan/device/shader_compiler.h"

#include <fmt/ranges.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <future>
#include <thread>

#include "base/counters.h"
#include "base/files.h"
#include "base/log.h"
#include "vulkan/device/glsl.h"
#include "vulkan/device/handles.h"

namespace pumice::vulkan {
namespace {

constexpr size_t kPipelinesKept = 4096;
constexpr uintmax_t kDiskLimit = 512 << 20;

template <class T>
std::string_view as_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string identify_driver(const Device& device) {
  const vk::PhysicalDeviceProperties properties = device.handles().physical.getProperties();
  return fmt::format("{:x} {:x} {:x} {:02x}", properties.vendorID, properties.deviceID,
                     properties.driverVersion, fmt::join(properties.pipelineCacheUUID, ""));
}

void dump(const Shader& shader, std::string_view extension, std::string_view contents) {
  const std::filesystem::path& folder = settings().dump_dir;
  if (folder.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const auto path =
      folder / fmt::format("{}-{:.8}.{}", shader.name, Digest::of(shader.source).hex(), extension);
  if (!(std::ofstream(path, std::ios::binary) << contents))
    notify("PUMICE_DUMP: cannot write {}", in_utf8(path));
}

/// Calls `work(0)` to `work(count - 1)` on all cores, and rethrows a failure.
template <class Work>
void in_parallel(size_t count, Work work) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    for (size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<size_t>(count, std::thread::hardware_concurrency())) {
    helpers.push_back(std::async(std::launch::async, drain));
  }
  drain();
  for (auto& helper : helpers) helper.get();
}

}  // namespace

ShaderCompiler::ShaderCompiler(const Device& device)
    : device_(device),
      driver_identity_(identify_driver(device)),
      disk_(settings().cache_dir, kDiskLimit),
      pipelines_(kPipelinesKept) {
  if (disk_.is_empty()) warm_up_glsl_compiler();
}

std::vector<uint32_t> ShaderCompiler::to_spirv(const Shader& shader) const {
  const Digest key = Digest::of(glsl_compiler_version() + shader.source);
  if (const std::optional<std::string> stored = disk_.load(key)) {
    ++counters().disk_cache_hits;
    std::vector<uint32_t> spirv(stored->size() / sizeof(uint32_t));
    std::memcpy(spirv.data(), stored->data(), spirv.size() * sizeof(uint32_t));
    return spirv;
  }
  std::vector<uint32_t> spirv = compile_glsl(shader.source);
  disk_.store(key, as_bytes(spirv));
  return spirv;
}

std::shared_ptr<const Pipeline> ShaderCompiler::build(const Shader& shader) const {
  if (debugging(DebugLevel::Source)) notify("compiling {}:\n{}", shader.name, shader.source);
  dump(shader, "comp", shader.source);
  const std::vector<uint32_t> spirv = to_spirv(shader);
  dump(shader, "spv", as_bytes(spirv));
  ++counters().compiles;

  // A driver cache for each kernel can be stored at once, and never needs merging between processes.
  const Digest key = Digest::of(driver_identity_ + std::string(as_bytes(spirv)));
  const std::string stored = disk_.load(key).value_or("");
  return guarded(device_.name(), "compiling " + shader.name, [&] {
    const Handles& handles = device_.handles();
    const vk::raii::PipelineCache cache(handles.device, {{}, stored.size(), stored.data()});
    const vk::raii::ShaderModule module(handles.device, {{}, spirv});
    vk::PipelineShaderStageCreateInfo stage({}, vk::ShaderStageFlagBits::eCompute, *module, "main");
    if (shader.full_subgroups) stage.flags = vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups;
    const vk::ComputePipelineCreateInfo info({}, stage, *handles.layout);
    auto pipeline = std::make_shared<Pipeline>(Pipeline{{handles.device, cache, info}});
    if (stored.empty()) disk_.store(key, as_bytes(cache.getData()));
    return pipeline;
  });
}

std::vector<std::shared_ptr<const Pipeline>> ShaderCompiler::compile(std::span<const Shader> shaders) {
  std::vector<Digest> keys;
  std::unordered_map<Digest, std::shared_ptr<const Pipeline>> found;
  std::vector<size_t> missing;
  for (const Shader& shader : shaders) {
    const Digest& key = keys.emplace_back(Digest::of(shader.source));
    const auto [entry, is_new] = found.try_emplace(key, pipelines_.find(key));
    if (is_new && !entry->second) missing.push_back(keys.size() - 1);
  }

  in_parallel(missing.size(),
              [&](size_t job) { found.at(keys[missing[job]]) = build(shaders[missing[job]]); });
  for (const size_t index : missing) pipelines_.insert(keys[index], found.at(keys[index]));

  std::vector<std::shared_ptr<const Pipeline>> pipelines;
  pipelines.reserve(keys.size());
  for (const Digest& key : keys) pipelines.push_back(found.at(key));
  return pipelines;
}

}  // namespace pumice::vulkan
