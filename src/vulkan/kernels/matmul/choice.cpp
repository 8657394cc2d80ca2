#include "vulkan/kernels/matmul/choice.h"

#include "base/check.h"
#include "base/dims.h"
#include "vulkan/kernels/dispatch.h"

namespace pumice::vulkan {
namespace {

/// A slice is a multiple of every tile's K step.
constexpr int64_t kSliceGranule = 32;
/// Shorter slices do not repay the sum that follows.
constexpr int64_t kShortestSlice = 256;
/// One running float32 sum loses accuracy past this.
constexpr int64_t kLongestSlice = 8192;
constexpr int64_t kMostPartialBytes = kMostScratchBytes / 2;
/// What saving and summing one partial result costs, in multiply-adds.
constexpr double kPartialCost = 64;

int64_t count_tiles(const MatmulProblem& problem, const MatmulTile& tile) {
  return problem.batches * ceil_div(problem.m, tile.m) * ceil_div(problem.n, tile.n);
}

/// The workgroups that fill the device: two large ones for a GPU's compute unit, or more small ones.
int64_t groups_to_fill(const MatmulTile& tile, const Traits& device) {
  if (tile.form == MatmulTile::Form::Direct) return device.compute_units;
  const int64_t parts_per_unit = tile.form == MatmulTile::Form::Cooperative ? 16 : 512;
  return device.compute_units * std::max<int64_t>(parts_per_unit / tile.parts(), 1);
}

/// `tile`, with K cut into about `wanted` slices, or as near to that as accuracy and memory allow.
MatmulChoice split(const MatmulProblem& problem, const MatmulTile& tile, int64_t wanted) {
  const int64_t sum_bytes = problem.batches * problem.m * problem.n * size_of(arithmetic_type(problem.type));
  const int64_t accurate =
      std::max(std::min(wanted, problem.k / kShortestSlice), ceil_div(problem.k, kLongestSlice));
  const int64_t slices = std::max<int64_t>(std::min(accurate, kMostPartialBytes / sum_bytes), 1);
  const int64_t length = round_up(ceil_div(problem.k, slices), kSliceGranule);
  return {&tile, ceil_div(problem.k, length), length};
}

MatmulChoice split_to_fill(const MatmulProblem& problem, const MatmulTile& tile, const Traits& device) {
  return split(problem, tile, groups_to_fill(tile, device) / count_tiles(problem, tile));
}

double cost(const MatmulProblem& problem, const MatmulChoice& choice, const Traits& device) {
  const MatmulTile& tile = *choice.tile;
  const int64_t groups = std::max(count_tiles(problem, tile) * choice.slices, groups_to_fill(tile, device));
  const double depth =
      static_cast<double>(choice.slice_length) / tile.speed + (choice.slices > 1 ? kPartialCost : 0);
  return static_cast<double>(groups * tile.m * tile.n) * depth;
}

MatmulChoice estimate_best(const MatmulProblem& problem, const Traits& device) {
  std::optional<MatmulChoice> best;
  for (const MatmulTile& tile : matmul_tiles()) {
    if (!suits(tile, device) || !fits(tile, problem.type, device)) continue;
    const MatmulChoice choice = split_to_fill(problem, tile, device);
    if (!best || cost(problem, choice, device) < cost(problem, *best, device)) best = choice;
  }
  if (!best) fail<InternalError>("Pumice has a bug: no matmul tile fits {}", device.name);
  return *best;
}

/// Every row for this kind of device, each with fewer and more slices than it takes to fill the device.
std::vector<MatmulChoice> alternatives(const MatmulProblem& problem, const Traits& device) {
  std::vector<MatmulChoice> choices;
  for (const MatmulTile& tile : matmul_tiles()) {
    const bool same_kind = (tile.tiling == Tiling::Software) == (device.tiling == Tiling::Software);
    if (!same_kind || !fits(tile, problem.type, device)) continue;
    const int64_t filling = split_to_fill(problem, tile, device).slices;
    for (const int64_t slices : {filling, filling / 2, filling * 2})
      choices.push_back(split(problem, tile, slices));
  }
  return choices;
}

}  // namespace

MatmulChoice choose_matmul(const MatmulProblem& problem, const Target& target) {
  const Traits& device = target.device;
  for (const MatmulTile& tile : matmul_tiles()) {
    if (tile.name == target.tuning.pinned_product && fits(tile, problem.type, device))
      return split_to_fill(problem, tile, device);
  }

  backend::Choice named{fmt::format("{} product {}x{}x{}x{} {}", name_of(problem.type), problem.batches,
                                    problem.m, problem.n, problem.k, problem.layout)};
  std::vector<MatmulChoice> candidates;
  const auto offer = [&](const MatmulChoice& choice) {
    std::string name = fmt::format("{}/{}", choice.tile->name, choice.slices);
    if (std::ranges::count(named.candidates, name) > 0) return;
    named.candidates.push_back(std::move(name));
    candidates.push_back(choice);
  };
  offer(estimate_best(problem, device));
  std::ranges::for_each(alternatives(problem, device), offer);
  return candidates[target.tuning.choose(named)];
}

}  // namespace pumice::vulkan
