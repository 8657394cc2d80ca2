#include "cpu/kernels/product/blocking.h"

namespace pumice::cpu {

Blocking::Blocking(int64_t batch_count, int64_t row_count, int64_t column_count, int64_t depth_count,
                   const simd::Multiplier& multiplier, const Processor& processor)
    : batches(batch_count), rows{0, row_count}, columns{0, column_count}, depth{0, depth_count} {
  // A little over the limit is better than a short second run.
  const int64_t longest = multiplier.takes_pairs() ? 2 * kLongestRun : kLongestRun;
  run = depth.end <= longest + longest / 4
            ? depth.end
            : even_length(depth.end, longest, multiplier.takes_pairs() ? 32 : 16);
  const int64_t runs = ceil_div(depth.end, run);
  const int64_t patches = batches * ceil_div(rows.end, 96) * ceil_div(columns.end, 96);
  const int64_t wanted_slices = patches > 8 ? 1 : std::max<int64_t>(std::min(runs / 2, 32 / patches), 1);
  slice_length = ceil_div(runs, wanted_slices) * run;
  slices = ceil_div(depth.end, slice_length);

  const int64_t panel = multiplier.panel_width;
  // The packed columns, the sums, and what is being fetched each take about a quarter of the cache.
  const int64_t quarter = processor.cache_bytes / 4 / size_of(multiplier.sums());
  int64_t most_columns =
      std::min<int64_t>(quarter / multiplier.steps_in(run), multiplier.takes_pairs() ? 512 : 256);
  int64_t most_rows =
      slice_length > run ? quarter / std::min(most_columns, round_up(columns.end, 16)) : rows.end;
  const auto divide = [&] {
    block_columns = even_length(columns.end, most_columns, panel);
    block_rows = even_length(rows.end, most_rows, multiplier.tile_rows);
    column_blocks = ceil_div(columns.end, block_columns);
    row_blocks = ceil_div(rows.end, block_rows);
    held_depth = multiplier.steps_in(slice_length) * block_columns <= 2 * quarter ? slice_length : run;
  };
  divide();

  // Threads that share columns each pack them, so rows are divided only while there are many more of them.
  constexpr int64_t kLeastMultiplyAdds = 1 << 19;
  while (processor.threads > 1 && tasks() < 6 * processor.threads &&
         block_rows * block_columns * slice_length > kLeastMultiplyAdds) {
    const bool can_divide_rows = block_rows >= std::max<int64_t>(48, 2 * multiplier.tile_rows);
    if (block_columns > panel &&
        (!can_divide_rows || block_rows < (held_depth > run || runs == 1 ? 2 : 4) * block_columns)) {
      most_columns = block_columns - panel;
    } else if (can_divide_rows && (tasks() < 2 * processor.threads || held_depth >= slice_length)) {
      most_rows = block_rows - multiplier.tile_rows;
    } else {
      break;
    }
    divide();
  }
  strip_rows = block_rows <= 64 ? block_rows : round_up(48, multiplier.tile_rows);
}

Blocking::Task Blocking::task(int64_t index) const {
  const int64_t block = index / row_blocks;
  const int64_t part = block / column_blocks;
  return {part / slices, part % slices, rows.piece(index % row_blocks, block_rows),
          columns.piece(block % column_blocks, block_columns), depth.piece(part % slices, slice_length)};
}

}  // namespace pumice::cpu
