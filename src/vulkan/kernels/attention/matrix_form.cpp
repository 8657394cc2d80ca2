#include "graph/families.h"
#include "vulkan/kernels/attention/pass.h"
#include "vulkan/kernels/common/glsl_types.h"
#include "vulkan/kernels/common/matrices.h"
#include "vulkan/kernels/matmul/loader.h"

namespace pumice::vulkan::attention {
namespace {

struct MatrixTile {
  int64_t rows;
  int64_t columns;
  /// Very narrow subgroups need more of them than the sums do.
  int64_t crew_factor = 1;
};

/// Best first.
constexpr MatrixTile kMatrixTiles[] = {{64, 64}, {64, 32}, {32, 32}, {32, 32, 2}};
/// A thread has registers for no more of a tile's scores than this.
constexpr int64_t kMostScoresInALane = 16;
/// Even Intel's threads have registers for this much of the held rows.
constexpr int64_t kHeldWordsInAnyLane = 32;
/// Loaders need a thread for each word of a line.
constexpr int64_t kNarrowestBlock = 32;

/// How a pass lies in a workgroup's registers and shared memory. See matrix_tile.glsl.
struct Layout {
  Layout(const Pass& pass, DType operands, const Traits& device, const MatrixTile& tile)
      : shape(matrix_shape(operands, device).value_or(MatrixShape{})),
        rows(tile.rows),
        columns(tile.columns),
        width(pass.widest()),
        results(2 - std::ranges::count(pass.results, nullptr)) {
    const int64_t whole_width = pass.whole_width(kNarrowestBlock);
    held = {rows, whole_width, operands};
    walked = {columns, whole_width, operands};
    summed = {whole_width, columns, operands};

    const int64_t places = std::max<int64_t>(pass.scores, results);
    const int64_t room = device.sums_in_a_lane * device.subgroup_size;
    crew = tile.crew_factor * std::max(places, ceil_div(results * shape.m * whole_width, room));
    subgroups = rows / shape.m * crew;
    threads = subgroups * device.subgroup_size;
    block_words = std::max(matrix_block_words(walked), matrix_block_words(summed));
    const int64_t score_blocks = std::max(pass.scores, 1);
    words = std::max(places * block_words + score_blocks * rows * (columns + 4), matrix_block_words(held));

    const bool divides = crew * shape.n <= std::min(score_blocks * columns, results * whole_width) &&
                         2 * shape.n <= columns && 2 * threads >= whole_width;
    const bool has_registers =
        (pass.scores == 0 ||
         shape.m * width / 2 <= std::max(room, kHeldWordsInAnyLane * device.subgroup_size)) &&
        score_blocks * rows * columns <= std::min(kMostScoresInALane, device.sums_in_a_lane / 2) * threads;
    fits = divides && has_registers && subgroups <= device.most_subgroups &&
           threads <= device.max_group_threads && 4 * (words + threads) <= device.shared_memory_bytes;
  }

  MatrixShape shape;
  int64_t rows;
  int64_t columns;
  /// Of the widest operand.
  int64_t width;
  int64_t results;
  OperandBlock held{};
  OperandBlock walked{};
  OperandBlock summed{};
  /// The subgroups that share one matrix's rows.
  int64_t crew = 0;
  int64_t subgroups = 0;
  int64_t threads = 0;
  int64_t block_words = 0;
  int64_t words = 0;
  bool fits = false;
};

std::optional<Layout> lay_out(const Pass& pass, DType operands, const Traits& device) {
  if (!is_float(operands) || !matrix_shape(operands, device)) return std::nullopt;
  for (const MatrixTile& tile : kMatrixTiles) {
    const Layout layout(pass, operands, device, tile);
    if (layout.fits) return layout;
  }
  return std::nullopt;
}

}  // namespace

bool fits_matrix_form(const Pass& pass, DType operands, const Traits& device) {
  return lay_out(pass, operands, device).has_value();
}

Dispatch write_matrix_form(const Pass& pass, DType operands, const Traits& device) {
  const Layout layout =
      lay_out(pass, operands, device).value();  // NOLINT(bugprone-unchecked-optional-access)
  KernelWriter out(graph::Attention::kName);
  write_matrices(out, operands, layout.words, device);
  const GroupTile tile{.threads = layout.threads,
                       .rows = layout.rows,
                       .columns = layout.columns,
                       .prefetches = !has_few_registers(device) || pass.scores == 0};
  const int64_t groups = write_pass(out, pass, tile, device);
  out.define("CREW", layout.crew);
  out.define("BLOCK_WORDS", layout.block_words);
  out.define("DEPTH_STEPS", ceil_div(layout.width, layout.shape.k));
  out.define("OWN_SUMS", ceil_div(layout.width, layout.shape.n * layout.crew / layout.results));
  out.define("operand_to_bits(x)", substitute(glsl_type(operands).encode, "x"));
  out.define("DEPTH_PITCH", matrix_pitch(layout.walked));
  out.define("SUMMED_PITCH", matrix_pitch(layout.summed));
  for_each_operand(pass, [&](Role role, const std::string& name, const graph::Port& operand) {
    const OperandBlock& block = role == Role::Held     ? layout.held
                                : role == Role::Walked ? layout.walked
                                                       : layout.summed;
    write_matrix_loader(out, name, operand, block, layout.threads);
  });
  out.include("attention/matrix_tile.glsl");
  out.include("attention/matrix_weights.glsl");
  out.include("attention/matrix_walk.glsl");
  return out.finish(groups);
}

}  // namespace pumice::vulkan::attention
