// Rows are staged again with each tile.
void start_scores$(uint batch, uint row) {}

// This thread's patch of the product of `held$` and `walked$`.
mat4 scores$(uint batch, uint row, uint column) {
  mat4 sums = mat4(0);
  held$_start(batch, row, args.rows);
  walked$_start(batch, column, args.columns);
  held$_fetch(0);
  walked$_fetch(0);
  for (uint k = 0; k < args.width$; k += TILE_K) {
    held$_publish(0);
    walked$_publish(0);
    barrier();
    held$_fetch(k + TILE_K);
    walked$_fetch(k + TILE_K);
    UNROLLED(step, TILE_K) {
      add_outer_product(sums, held$_vector(step * PITCH + ROW_PATCH), walked$_vector(step * PITCH + COLUMN_PATCH));
    }
    barrier();
  }
  return sums;
}
