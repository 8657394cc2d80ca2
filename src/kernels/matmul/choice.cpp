#include "kernels/matmul/choice.h"

#include <limits>

#include "base/check.h"
#include "base/dims.h"

namespace pumice::kernels {
namespace {

/// A slice is a multiple of every tile's K step.
constexpr int64_t kSliceGranule = 32;
/// Shorter slices do not repay the sum that follows.
constexpr int64_t kShortestSlice = 256;
/// One running float32 sum loses accuracy past this.
constexpr int64_t kLongestSlice = 8192;
constexpr int64_t kMostScratchBytes = 128 << 20;
/// What saving and summing one partial result costs, in multiply-adds.
constexpr double kPartialCost = 64;

bool fits(const MatmulTile& tile, DType type, const device::Capabilities& device) {
  // Eight-byte sums take two registers each.
  const bool spills = tile.is_staged() && size_of(type) * tile.thread_m * tile.thread_n > 256;
  return !spills && tile.threads() <= device.max_group_threads &&
         tile.shared_elements() * size_of(type) <= device.shared_memory_bytes;
}

int64_t count_tiles(const MatmulProblem& problem, const MatmulTile& tile) {
  return problem.batches * ceil_div(problem.m, tile.m) * ceil_div(problem.n, tile.n);
}

/// The workgroups that fill the device: two large ones for a GPU's compute unit, or more small ones.
int64_t groups_to_fill(const MatmulTile& tile, const device::Capabilities& device) {
  return device.compute_units * (tile.is_staged() ? std::max<int64_t>(512 / tile.threads(), 1) : 1);
}

MatmulChoice split(const MatmulProblem& problem, const MatmulTile& tile, const device::Capabilities& device) {
  const int64_t to_fill = groups_to_fill(tile, device) / count_tiles(problem, tile);
  const int64_t wanted =
      std::max(std::min(to_fill, problem.k / kShortestSlice), ceil_div(problem.k, kLongestSlice));
  const int64_t affordable =
      kMostScratchBytes / (problem.batches * problem.m * problem.n * size_of(problem.type));
  const int64_t length =
      round_up(ceil_div(problem.k, std::max<int64_t>(std::min(wanted, affordable), 1)), kSliceGranule);
  return {&tile, ceil_div(problem.k, length), length};
}

double cost(const MatmulProblem& problem, const MatmulChoice& choice, const device::Capabilities& device) {
  const MatmulTile& tile = *choice.tile;
  const int64_t groups = std::max(count_tiles(problem, tile) * choice.slices, groups_to_fill(tile, device));
  const double depth =
      static_cast<double>(choice.slice_length) / tile.speed + (choice.slices > 1 ? kPartialCost : 0);
  return static_cast<double>(groups * tile.m * tile.n) * depth;
}

}  // namespace

MatmulChoice choose_matmul(const MatmulProblem& problem, const Target& target) {
  const device::Capabilities& device = target.device;
  if (target.pinned_tile != nullptr && fits(*target.pinned_tile, problem.type, device)) {
    return split(problem, *target.pinned_tile, device);
  }
  MatmulChoice best{};
  double lowest = std::numeric_limits<double>::infinity();
  for (const MatmulTile& tile : matmul_tiles()) {
    if (!suits(tile, device) || !fits(tile, problem.type, device)) continue;
    const MatmulChoice choice = split(problem, tile, device);
    if (const double estimate = cost(problem, choice, device); estimate < lowest) {
      best = choice;
      lowest = estimate;
    }
  }
  invariant(best.tile != nullptr, "the smallest tile fits every device");
  return best;
}

}  // namespace pumice::kernels
