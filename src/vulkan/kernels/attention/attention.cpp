#include "vulkan/kernels/common/port_code.h"
#include "vulkan/kernels/families.h"
#include "vulkan/kernels/matmul/loader.h"
#include "vulkan/kernels/tiles.h"

namespace pumice::vulkan {
namespace {

struct AttentionTile {
  int64_t threads;
  int64_t rows;
  /// Of scores, and also how many features a tile of the result has.
  int64_t columns;
  /// More sums than this would not fit in registers. Wider values compute their scores again.
  int64_t most_feature_tiles;
};

constexpr AttentionTile kStagedTile{kAttentionThreads, 64, 64, 2};
constexpr AttentionTile kDirectTile{8, 32, 4, 16};
/// The direct form unrolls the depth, which takes too long to compile past this.
constexpr int64_t kDeepestDirect = 128;

void write_staged_operands(KernelWriter& out, const graph::Attention::Ports& ports) {
  out.define("TILE_K", kStagedDepth);
  out.define("STAGED_K", kStagedDepth);
  // The first two loaders own the two blocks of shared memory, and the rest take turns with them.
  out.define("left1_block", "left0_block");
  out.define("right1_block", "right0_block");
  out.define("value_block", "right0_block");
  for (int score = 0; score < std::ssize(ports.factors) / 2; ++score) {
    write_staged_loader(out, fmt::format("left{}", score), ports.left(score), {kStagedTile.rows, kStagedDepth, DType::F32});
    write_staged_loader(out, fmt::format("right{}", score), ports.right(score), {kStagedTile.columns, kStagedDepth, DType::F32});
  }
  write_staged_loader(out, "value", ports.value, {kStagedTile.columns, kStagedDepth, DType::F32});
}

void write_direct_operands(KernelWriter& out, const graph::Attention::Ports& ports) {
  for (int score = 0; score < std::ssize(ports.factors) / 2; ++score) {
    out.define(fmt::format("DEPTH{}", score), ports.left(score).axis_size(kDepth));
    write_port(out, fmt::format("left{}", score), ports.left(score));
    write_port(out, fmt::format("right{}", score), ports.right(score), {.vector_axis = kDepth});
  }
  write_port(out, "value", ports.value, {.vector_axis = kRow});
  out.define("WHOLE_TILES", ports.value.axis_size(kDepth) % kDirectTile.columns == 0 ? "true" : "false");
}

}  // namespace

Dispatches lower(const graph::Attention& attention, const graph::Attention::Ports& ports,
                 const Target& target) {
  using Zeros = graph::Attention::Zeros;
  const graph::Port& weight = ports.weight;
  const graph::Port& result = ports.store;
  const auto is_shallow = [](const graph::Port& port) { return port.axis_size(kDepth) <= kDeepestDirect; };
  const bool is_direct =
      target.device.tiling == Tiling::Software && std::ranges::all_of(ports.factors, is_shallow);
  const AttentionTile& tile = is_direct ? kDirectTile : kStagedTile;
  const int64_t batches = result.axis_size(kBatch);
  const int64_t features = result.axis_size(kColumn);
  const int64_t feature_tiles = std::min(ceil_div(features, tile.columns), tile.most_feature_tiles);
  const int64_t row_groups = ceil_div(result.axis_size(kRow), tile.rows);
  const int64_t feature_groups = ceil_div(features, feature_tiles * tile.columns);

  KernelWriter out(graph::Attention::kName);
  out.define("THREADS", tile.threads);
  out.define("TILE_ROWS", tile.rows);
  out.define("TILE", tile.columns);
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

  (is_direct ? write_direct_operands : write_staged_operands)(out, ports);
  write_port(out, "weight", weight, {std::vector(attention.scores, DType::F32)});
  if (attention.softmax) write_port(out, "statistic", *ports.log_sum_exp, {{DType::F32, DType::F32}});
  write_port(out, "result", result, {{DType::F32}, kColumn});

  out.include("attention/patch.glsl");
  out.include(is_direct ? "attention/direct.glsl" : "attention/staged.glsl");
  for (int score = 0; score < attention.scores; ++score)
    out.include(is_direct ? "attention/direct_scores.glsl" : "attention/staged_scores.glsl",
                std::to_string(score));
  out.include("attention/attention.glsl");
  return {out.finish(batches * feature_groups * row_groups)};
}

}  // namespace pumice::vulkan
