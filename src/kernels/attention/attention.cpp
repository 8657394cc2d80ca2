#include "kernels/common/port_code.h"
#include "kernels/families.h"
#include "kernels/matmul/product.h"

namespace pumice::kernels {
namespace {

/// The side of a square of scores, and how many features are summed at a time.
constexpr int64_t kTile = 64;
/// More sums than this would not fit in registers. Wider values compute their scores again.
constexpr int64_t kMostFeatureTiles = 2;

}  // namespace

Dispatches lower(const graph::Attention& attention, Ports ports, const Target& /*target*/) {
  using Zeros = graph::Attention::Zeros;
  const graph::Port& weight = ports[2 * attention.scores];
  const graph::Port& value = ports[2 * attention.scores + 1];
  const graph::Port& result = ports.back();
  const int64_t batches = result.axis_size(kBatch);
  const int64_t features = result.axis_size(kColumn);
  const int64_t feature_tiles = std::min(ceil_div(features, kTile), kMostFeatureTiles);
  const int64_t row_groups = ceil_div(result.axis_size(kRow), kTile);
  const int64_t feature_groups = ceil_div(features, feature_tiles * kTile);

  KernelWriter out("attention");
  out.define("THREADS", graph::Attention::kThreads);
  out.define("TILE", kTile);
  out.define("TILE_K", kStagedDepth);
  out.define("STAGED_K", kStagedDepth);
  out.define("T", "float");
  out.define("T4", "vec4");
  out.define("SCORES", attention.scores);
  out.define("SOFTMAX", attention.softmax);
  out.define("FEATURE_TILES", feature_tiles);
  out.define("ZEROS_ABOVE", attention.zeros == Zeros::AboveDiagonal ? "true" : "false");
  out.define("ZEROS_BELOW", attention.zeros == Zeros::BelowDiagonal ? "true" : "false");
  out.uint_argument("batches", batches);
  out.uint_argument("repeats", weight.axis_size(kBatch) / batches);
  out.uint_argument("rows", weight.axis_size(kRow));
  out.uint_argument("columns", weight.axis_size(kColumn));
  out.uint_argument("features", features);
  out.uint_argument("row_groups", row_groups);
  out.uint_argument("feature_groups", feature_groups);

  // The first two loaders own the two blocks of shared memory, and the rest take turns with them.
  out.define("left1_block", "left0_block");
  out.define("right1_block", "right0_block");
  out.define("value_block", "right0_block");
  for (int score = 0; score < attention.scores; ++score) {
    write_loader(out, fmt::format("left{}", score), ports[2 * score], kTile, kStagedDepth);
    write_loader(out, fmt::format("right{}", score), ports[2 * score + 1], kTile, kStagedDepth);
  }
  write_loader(out, "value", value, kTile, kStagedDepth);
  write_port(out, "weight", weight, {std::vector(attention.scores, DType::F32)});
  if (attention.softmax) write_port(out, "statistic", ports[ports.size() - 2], {{DType::F32}});
  write_port(out, "result", result, {{DType::F32}, kColumn});

  out.include("attention/patch.glsl");
  for (int score = 0; score < attention.scores; ++score)
    out.include("attention/scores.glsl", std::to_string(score));
  out.include("attention/attention.glsl");
  return {out.finish(batches * feature_groups * row_groups)};
}

}  // namespace pumice::kernels
