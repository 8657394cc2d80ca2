#include "cpu/simd/instructions.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/check.h"
#include "base/host.h"
#include "base/text.h"
#include "cpu/simd/matrix_units.h"

#define PUMICE_DOT_PRODUCTS
#include "cpu/simd/targets.h"
// It reads what that sets.
#include <hwy/targets.h>

namespace pumice::cpu::simd {
namespace {

struct InstructionSet {
  std::string_view name;
  /// Highway's targets. A better one has a lower bit.
  int64_t target;
  bool needs_matrix_units = false;
};

constexpr InstructionSet kSets[] = {
#if HWY_ARCH_X86
    {"amx", PUMICE_AVX512_BFLOAT16, true},
    {"avx512-bf16", PUMICE_AVX512_BFLOAT16},
    {"avx512-vnni", HWY_AVX3_DL},
    {"avx512", HWY_AVX3},
    {"avx2", HWY_AVX2},
#endif
    // Under Microsoft's compiler, Highway has no vectors for Arm.
    {HWY_ARCH_ARM_A64 && HWY_STATIC_TARGET < HWY_EMU128 ? "neon" : "baseline", HWY_STATIC_TARGET},
};

const InstructionSet* chosen = nullptr;

}  // namespace

std::vector<std::string_view> instruction_sets() {
  static const int64_t supported = hwy::SupportedTargets();
  std::vector<std::string_view> names;
  for (const InstructionSet& set : kSets) {
    if (set.needs_matrix_units && !(has_matrix_units() && offers_matrix_registers())) continue;
    if ((set.target & HWY_TARGETS & (supported | HWY_STATIC_TARGET)) != 0) names.push_back(set.name);
  }
  return names;
}

std::string_view choose_instructions(const std::string& wanted) {
  const std::vector<std::string_view> names = instruction_sets();
  const std::string name = wanted.empty() ? std::string(names.front()) : lowercase(wanted);
  require(std::ranges::count(names, name) > 0, "PUMICE_INSTRUCTIONS={} is not valid: this processor has {}",
          wanted, fmt::join(names, ", "));
  chosen = std::ranges::find(kSets, name, &InstructionSet::name);
  // Other libraries may share Highway, so it is left alone unless the user asks.
  if (!wanted.empty()) hwy::DisableTargets(~chosen->target & (chosen->target - 1));
  return chosen->name;
}

bool has_bfloat16_products() { return chosen->target < HWY_AVX3_DL; }
bool has_chosen_matrix_units() { return chosen->needs_matrix_units; }

bool uses_matrix_units() {
  // Asked for as late as can be, because it enlarges every signal's frame.
  static const bool is_enabled = has_chosen_matrix_units() && enable_matrix_registers();
  return is_enabled;
}

}  // namespace pumice::cpu::simd
