#include "vulkan/kernels/matmul/choice.h"

#include <charconv>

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
/// With this many more rounds than fill the device, an uneven last one no longer matters.
constexpr int64_t kSpareRounds = 6;

int64_t count_tiles(const MatmulProblem& problem, const MatmulTile& tile) {
  return problem.batches * ceil_div(problem.m, tile.m) * ceil_div(problem.n, tile.n);
}

/// The workgroups that fill the device: two large ones for a GPU's compute unit, or more small ones.
int64_t groups_to_fill(const MatmulTile& tile, const Traits& device) {
  if (tile.form == MatmulTile::Form::Direct) return device.compute_units;
  constexpr int64_t kThreadsInAUnit = 512;
  return device.compute_units * std::max<int64_t>(kThreadsInAUnit / tile.threads(device), 1);
}

/// `tile`, with K cut into about `wanted` slices, or as near to that as accuracy and memory allow.
MatmulChoice split(const MatmulProblem& problem, const MatmulTile& tile, int64_t wanted) {
  const int64_t sum_bytes = problem.batches * problem.m * problem.n * size_of(arithmetic_type(problem.type));
  const int64_t accurate =
      std::max(std::min(wanted, problem.k / kShortestSlice), ceil_div(problem.k, kLongestSlice));
  const int64_t slices = std::max<int64_t>(std::min(accurate, kMostPartialBytes / sum_bytes), 1);
  const int64_t length = round_up(ceil_div(problem.k, slices), kSliceGranule);
  return {tile, ceil_div(problem.k, length), length};
}

/// The busiest compute unit decides, so a round that some units sit out costs as much as a full one.
double cost(const MatmulProblem& problem, const MatmulChoice& choice, const Traits& device) {
  const MatmulTile& tile = choice.tile;
  const int64_t groups = std::max(round_up(count_tiles(problem, tile) * choice.slices, device.compute_units),
                                  groups_to_fill(tile, device));
  const bool splits_operands = tile.uses_matrix_units() && problem.type == DType::F32;
  const double depth = static_cast<double>(choice.slice_length * (splits_operands ? 3 : 1)) / tile.speed +
                       (choice.slices > 1 ? kPartialCost : 0);
  return static_cast<double>(groups * tile.m * tile.n) * depth;
}

/// `tile`, with the cheapest of the splits that make whole rounds.
MatmulChoice best_split(const MatmulProblem& problem, const MatmulTile& tile, const Traits& device) {
  const int64_t most_rounds = groups_to_fill(tile, device) / device.compute_units + kSpareRounds;
  MatmulChoice best = split(problem, tile, 1);
  for (int64_t rounds = 1; rounds <= most_rounds; ++rounds) {
    const MatmulChoice other =
        split(problem, tile, rounds * device.compute_units / count_tiles(problem, tile));
    if (cost(problem, other, device) < cost(problem, best, device)) best = other;
  }
  return best;
}

/// The rows of the table that can run `problem` on the device.
std::vector<MatmulTile> possible_tiles(const MatmulProblem& problem, const Traits& device) {
  std::vector<MatmulTile> tiles;
  for (const MatmulTile& row : matmul_tiles()) {
    if (row.uses_matrix_units() && problem.type == DType::F32 && !problem.may_round) continue;
    if (const std::optional<MatmulTile> tile = fitted(row, problem.type, device)) tiles.push_back(*tile);
  }
  return tiles;
}

MatmulChoice estimate_best(const MatmulProblem& problem, std::span<const MatmulTile> tiles,
                           const Traits& device) {
  std::optional<MatmulChoice> best;
  for (const MatmulTile& tile : tiles) {
    if (!suits(tile, device)) continue;
    const MatmulChoice choice = best_split(problem, tile, device);
    if (!best || cost(problem, choice, device) < cost(problem, *best, device)) best = choice;
  }
  if (!best) fail<InternalError>("Pumice has a bug: no matmul tile fits {}", device.name);
  return *best;
}

/// The slices of the problem's winner, or 1. Tuning may have found it among other candidates than today's.
int64_t winning_slices(const std::string& problem, const backend::Winners& winners) {
  const auto winner = winners.find(problem);
  int64_t slices = 1;
  if (winner == winners.end()) return slices;
  const std::string_view count = std::string_view(winner->second).substr(winner->second.find('/') + 1);
  std::from_chars(count.data(), count.data() + count.size(), slices);
  return slices;
}

}  // namespace

MatmulChoice choose_matmul(const MatmulProblem& problem, const Target& target) {
  const auto& [device, tuning] = target;
  const std::vector<MatmulTile> tiles = possible_tiles(problem, device);
  const auto pinned = std::ranges::find(tiles, tuning.pinned_product, &MatmulTile::name);
  if (pinned != tiles.end()) return best_split(problem, *pinned, device);

  backend::Choice named{fmt::format("{} product {}x{}x{}x{} {}",
                                    problem.may_round ? "tf32" : name_of(problem.type), problem.batches,
                                    problem.m, problem.n, problem.k, problem.layout)};
  std::vector<MatmulChoice> candidates;
  const auto offer = [&](const MatmulChoice& choice) {
    std::string name = fmt::format("{}/{}", choice.tile.name, choice.slices);
    if (std::ranges::count(named.candidates, name) > 0) return;
    named.candidates.push_back(std::move(name));
    candidates.push_back(choice);
  };
  offer(estimate_best(problem, tiles, device));
  for (const MatmulTile& tile : tiles) {
    if ((tile.tiling == Tiling::Software) != (device.tiling == Tiling::Software)) continue;
    const int64_t best = best_split(problem, tile, device).slices;
    for (const int64_t slices : {best, best / 2, best * 2, winning_slices(named.problem, tuning.winners)})
      offer(split(problem, tile, slices));
  }
  return candidates[tuning.choose(named)];
}

}  // namespace pumice::vulkan
