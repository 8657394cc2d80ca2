#include "vulkan/device/emulation.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/check.h"
#include "base/text.h"

namespace pumice::vulkan {
namespace {

struct Profile {
  std::string_view name;
  Tiling tiling;
  int64_t compute_units;
  int64_t memory_gib;
  int64_t max_allocation_gib;
  int64_t shared_memory_kib;
  int64_t max_group_threads;
  /// Whether there is a heap besides `memory_gib`.
  bool host_heap;
  bool unified_memory;
  bool narrow_storage;
  bool float64;
  bool matrix_units;
};

using enum Tiling;

// Each row takes the least that the card's drivers offer.
// clang-format off
constexpr Profile kProfiles[] = {
  // name     tiling     units  memory  allocation  shared  threads  host   unified  narrow  float64  matrix
  {"gtx1060", LargeGpu,  10,    6,      4,          48,     1024,    true,  false,   true,   true,    false},
  {"rx580",   ModestGpu, 36,    8,      2,          32,     1024,    true,  false,   true,   true,    false},
  {"5700g",   ModestGpu, 8,     4,      2,          32,     1024,    true,  true,    true,   true,    false},
  {"5500m",   ModestGpu, 24,    4,      2,          64,     1024,    true,  false,   true,   false,   false},
  {"uhd620",  ModestGpu, 3,     4,      2,          32,     256,     false, true,    true,   true,    false},
  {"wsl2",    ModestGpu, 16,    8,      2,          32,     1024,    true,  false,   false,  false,   false},
  {"rx7900",  LargeGpu,  96,    24,     4,          64,     1024,    true,  false,   true,   true,    true},
  {"rtx4090", LargeGpu,  128,   24,     4,          48,     1024,    true,  false,   true,   true,    true},
};
// clang-format on

}  // namespace

std::vector<std::string_view> emulation_profiles() {
  std::vector<std::string_view> names;
  for (const Profile& profile : kProfiles) names.push_back(profile.name);
  return names;
}

Traits emulate(std::string_view name, Traits real) {
  const std::string wanted = lowercase(std::string(name));
  if (wanted == "native") return real;
  const Profile* profile = std::ranges::find(kProfiles, wanted, &Profile::name);
  require(profile != std::end(kProfiles), "PUMICE_EMULATE={} is not valid: expected native, {}", name,
          fmt::join(emulation_profiles(), ", "));

  const auto cap = [](int64_t& limit, int64_t most) { limit = std::min(limit, most); };
  real.name = fmt::format("{} as {}", real.name, profile->name);
  real.tiling = profile->tiling;
  real.compute_units = profile->compute_units;
  cap(real.memory_bytes, profile->memory_gib << 30);
  // Both of a card's heaps come out of one, which may be small.
  if (real.unified_memory && profile->host_heap && real.free_host_bytes == 0)
    cap(real.memory_bytes, real.free_memory_bytes / 4 * 3);
  const int64_t left_over = std::max<int64_t>(real.free_memory_bytes - real.memory_bytes, 0);
  real.free_memory_bytes -= left_over;
  if (real.unified_memory) real.free_host_bytes += left_over;
  if (!profile->host_heap) real.free_host_bytes = 0;
  cap(real.max_allocation_bytes, profile->max_allocation_gib << 30);
  cap(real.shared_memory_bytes, profile->shared_memory_kib << 10);
  cap(real.max_group_threads, profile->max_group_threads);
  real.unified_memory &= profile->unified_memory;
  real.storage_8bit &= profile->narrow_storage;
  real.storage_16bit &= profile->narrow_storage;
  real.float64 &= profile->float64;
  real.fast_matrix_units = profile->matrix_units;
  if (!profile->matrix_units) real.float16_matrix = real.bfloat16_matrix = std::nullopt;
  return real;
}

}  // namespace pumice::vulkan
