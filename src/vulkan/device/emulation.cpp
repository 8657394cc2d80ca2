#include "vulkan/device/emulation.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace pumice::vulkan {
namespace {

/// What a card, with one of its drivers, may have or do.
enum Has : uint16_t {
  /// Besides its own memory.
  HostHeap = 1 << 0,
  Unified = 1 << 1,
  Storage8 = 1 << 2,
  Storage16 = 1 << 3,
  Float64 = 1 << 4,
  Float16Pairs = 1 << 5,
  UnfusedFma = 1 << 6,
  SlowHelpers = 1 << 7,
  NoNanControl = 1 << 8,
  ConvertsFloat16 = 1 << 9,
  FewRegisters = 1 << 10,
};
constexpr int kEveryType = Storage8 | Storage16 | Float64;

struct MatrixUnits {
  int64_t subgroup_size = 0;
  std::optional<MatrixShape> float16;
  std::optional<MatrixShape> bfloat16;
  std::optional<MatrixShape> int8;
};

// clang-format off
//                              lanes  float16         bfloat16        int8
constexpr MatrixUnits kRdna3     {64,  {{16, 16, 16}}, {},             {{16, 16, 16}}};
constexpr MatrixUnits kRdna4     {64,  {{16, 16, 16}}, {{16, 16, 16}}, {{16, 16, 16}}};
constexpr MatrixUnits kAda       {32,  {{16, 8, 16}},  {{16, 8, 16}},  {{16, 8, 32}}};
constexpr MatrixUnits kAlchemist {8,   {{8, 8, 16}},   {{8, 8, 16}},   {{8, 8, 32}}};
constexpr MatrixUnits kBattlemage{16,  {{8, 16, 16}},  {{8, 16, 16}},  {{8, 16, 32}}};
// clang-format on

struct Profile {
  std::string_view name;
  Tiling tiling;
  int64_t compute_units;
  int64_t memory_gib;
  int64_t max_allocation_gib;
  int64_t shared_memory_kib;
  int64_t max_group_threads;
  int marks;
  const MatrixUnits* units = nullptr;

  bool has(Has mark) const { return (marks & mark) != 0; }
};

using enum Tiling;

// Each row takes the least that the card's drivers offer.
// clang-format off
constexpr Profile kProfiles[] = {
  // name     tiling     units  memory  allocation  shared  threads
  {"gtx1060", LargeGpu,  10,    6,      4,          48,     1024,    HostHeap | kEveryType},
  {"rx580",   ModestGpu, 36,    8,      2,          32,     1024,    HostHeap | kEveryType | UnfusedFma},
  {"5700g",   ModestGpu, 8,     4,      2,          32,     1024,    HostHeap | Unified | kEveryType | ConvertsFloat16 | UnfusedFma},
  {"5500m",   ModestGpu, 24,    4,      2,          64,     1024,    HostHeap | Storage8 | Storage16 | UnfusedFma | SlowHelpers},
  {"uhd620",  ModestGpu, 3,     4,      2,          32,     256,     Unified | kEveryType | ConvertsFloat16 | FewRegisters},
  {"wsl2",    ModestGpu, 16,    8,      2,          32,     1024,    HostHeap | UnfusedFma},
  {"rx7900",  LargeGpu,  96,    24,     4,          64,     1024,    HostHeap | kEveryType | ConvertsFloat16 | Float16Pairs, &kRdna3},
  {"rtx4090", LargeGpu,  128,   24,     4,          48,     1024,    HostHeap | kEveryType | ConvertsFloat16, &kAda},
  {"dozen",   ModestGpu, 16,    8,      2,          32,     1024,    HostHeap | Storage16 | Float64 | UnfusedFma | NoNanControl},
  {"rx6800",  ModestGpu, 60,    16,     2,          32,     1024,    HostHeap | kEveryType | ConvertsFloat16 | Float16Pairs},
  {"rx9070",  LargeGpu,  56,    16,     2,          32,     1024,    HostHeap | kEveryType | ConvertsFloat16 | Float16Pairs, &kRdna4},
  {"a770",    ModestGpu, 32,    16,     4,          32,     1024,    HostHeap | Storage8 | Storage16 | ConvertsFloat16 | FewRegisters, &kAlchemist},
  {"b580",    ModestGpu, 20,    12,     4,          48,     1024,    HostHeap | kEveryType | ConvertsFloat16 | FewRegisters, &kBattlemage},
  {"m2",      ModestGpu, 10,    5,      4,          32,     1024,    Unified | Storage8 | Storage16 | SlowHelpers},
};
// clang-format on

void imitate_instructions(const Profile& profile, Traits& device) {
  const MatrixUnits units = profile.units != nullptr ? *profile.units : MatrixUnits{};
  device.imitates_instructions = true;
  device.float16_pairs = profile.has(Float16Pairs);
  device.fast_matrix_units = profile.units != nullptr;
  device.float16_matrix = units.float16;
  device.bfloat16_matrix = units.bfloat16;
  device.int8_matrix = units.int8;
  device.float16_workgroups = device.bfloat16_workgroups = device.imitates_workgroups = false;
  if (profile.units != nullptr) device.subgroup_size = units.subgroup_size;
}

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
  if (real.unified_memory && profile->has(HostHeap) && real.free_host_bytes == 0)
    cap(real.memory_bytes, real.free_memory_bytes / 4 * 3);
  const int64_t left_over = std::max<int64_t>(real.free_memory_bytes - real.memory_bytes, 0);
  real.free_memory_bytes -= left_over;
  if (real.unified_memory) real.free_host_bytes += left_over;
  if (!profile->has(HostHeap)) real.free_host_bytes = 0;
  cap(real.max_allocation_bytes, profile->max_allocation_gib << 30);
  cap(real.shared_memory_bytes, profile->shared_memory_kib << 10);
  cap(real.max_group_threads, profile->max_group_threads);
  real.unified_memory &= profile->has(Unified);
  real.storage_8bit &= profile->has(Storage8);
  real.storage_16bit &= profile->has(Storage16);
  real.float64 &= profile->has(Float64);
  real.converts_float16 &= profile->has(ConvertsFloat16);
  if (profile->has(NoNanControl)) real.keeps_nan = 0;
  real.imitates_rough_division = std::exchange(real.divides_exactly, false);
  real.imitates_unfused_fma = profile->has(UnfusedFma);
  real.has_slow_helpers |= profile->has(SlowHelpers);
  if (profile->has(FewRegisters)) real.sums_in_a_lane = kSumsInASmallLane;
  imitate_instructions(*profile, real);
  return real;
}

}  // namespace pumice::vulkan
