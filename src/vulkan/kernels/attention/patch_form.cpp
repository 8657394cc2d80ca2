#include "graph/families.h"
#include "vulkan/kernels/attention/pass.h"
#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/matmul/loader.h"
#include "vulkan/kernels/tiles.h"

namespace pumice::vulkan::attention {
namespace {

struct PatchTile {
  std::string_view name;
  /// Its columns are also how many features a tile of a result has.
  GroupTile group;
  /// More sums than this, of each result, would not fit in registers.
  int64_t most_feature_tiles;
};

constexpr PatchTile kStagedTile{"staged", {kAttentionThreads, 64, 64}, 2};
constexpr PatchTile kDirectTile{"direct", {8, 32, 4}, 16};
/// The direct form unrolls the depth, which takes too long to compile past this.
constexpr int64_t kDeepestDirect = 128;

void write_staged_operands(KernelWriter& out, const Pass& pass) {
  out.define("TILE_K", kStagedDepth);
  out.define("STAGED_K", kStagedDepth);
  // The first loader of each side owns a block of shared memory, and the rest take turns with it.
  std::array<std::string, 2> owners;
  for_each_operand(pass, [&](Role role, const std::string& name, const graph::Port& operand) {
    std::string& owner = owners[role == Role::Held ? 0 : 1];
    if (owner.empty()) {
      owner = name;
    } else {
      out.define(name + "_block", owner + "_block");
    }
    write_staged_loader(out, name, operand, {kStagedTile.group.rows, kStagedDepth, DType::F32});
  });
}

void write_direct_operands(KernelWriter& out, const Pass& pass) {
  for (const int number : {0, 1}) {
    if (pass.walks(number))
      write_port(out, fmt::format("walked{}", number), *pass.walked[number], {.vector_axis = kDepth});
    if (number >= pass.scores) continue;
    out.define(fmt::format("DEPTH{}", number), pass.width(number));
    write_port(out, fmt::format("held{}", number), *pass.held[number]);
  }
  out.define("WHOLE_TILES", pass.columns() % kDirectTile.group.columns == 0 ? "true" : "false");
}

}  // namespace

Dispatch write_patch_form(const Pass& pass, const Traits& device) {
  const auto is_shallow = [&](int score) {
    return score >= pass.scores || pass.width(score) <= kDeepestDirect;
  };
  const bool is_direct = device.tiling == Tiling::Software && is_shallow(0) && is_shallow(1);
  const PatchTile& tile = is_direct ? kDirectTile : kStagedTile;

  KernelWriter out(graph::Attention::kName);
  GroupTile group = tile.group;
  int64_t patches_of_sums = 0;
  for (const int number : {0, 1}) {
    if (pass.results[number] == nullptr) continue;
    const int64_t tiles = ceil_div(pass.width(number), group.columns);
    patches_of_sums += tiles;
    out.define(fmt::format("FEATURE_TILES{}", number), std::min(tiles, tile.most_feature_tiles));
    group.feature_groups = std::max(group.feature_groups, ceil_div(tiles, tile.most_feature_tiles));
  }
  group.prefetches = !has_few_registers(device) || pass.scores == 0 || patches_of_sums + pass.scores <= 2;
  const int64_t groups = write_pass(out, pass, group, device);
  (is_direct ? write_direct_operands : write_staged_operands)(out, pass);

  out.include("attention/patch.glsl");
  out.include(fmt::format("attention/{}.glsl", tile.name));
  for (const int number : {0, 1}) {
    const std::string suffix = std::to_string(number);
    if (number < pass.scores) out.include(fmt::format("attention/{}_scores.glsl", tile.name), suffix);
    if (pass.results[number] == nullptr) continue;
    out.include("attention/patch_result.glsl", suffix);
    out.include(fmt::format("attention/{}_sums.glsl", tile.name), suffix);
  }
  out.include("attention/patch_walk.glsl");
  return out.finish(groups);
}

}  // namespace pumice::vulkan::attention
