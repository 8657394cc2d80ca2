// Rows are staged again with each tile.
void start_scores$(uint batch, uint row) {}

// This thread's patch of the product of `left$` and `right$`.
mat4 scores$(uint batch, uint row, uint column) {
  mat4 sums = mat4(0);
  left$_start(batch, row, args.rows);
  right$_start(batch, column, args.columns);
  left$_fetch(0);
  right$_fetch(0);
  for (uint k = 0; k < args.left$_depth; k += TILE_K) {
    left$_publish(0);
    right$_publish(0);
    barrier();
    left$_fetch(k + TILE_K);
    right$_fetch(k + TILE_K);
    UNROLLED(step, TILE_K) {
      add_outer_product(sums, left$_vector(step * PITCH + ROW_PATCH), right$_vector(step * PITCH + COLUMN_PATCH));
    }
    barrier();
  }
  return sums;
}
