// Rows are staged again with each tile.
void start_scores$(uint batch, uint row) {}

void fetch_operands$(uint k) {
  held$_fetch(k);
  walked$_fetch(k);
}

// This thread's patch of the product of `held$` and `walked$`.
mat4 scores$(uint batch, uint row, uint column) {
  mat4 sums = mat4(0);
  held$_start(batch, row, args.rows);
  walked$_start(batch, column, args.columns);
  EARLY(fetch_operands$(0));
  for (uint k = 0; k < args.width$; k += TILE_K) {
    LATE(fetch_operands$(k));
    held$_publish(0);
    walked$_publish(0);
    barrier();
    EARLY(fetch_operands$(k + TILE_K));
    EACH_STEP {
      add_outer_product(sums, held$_vector(step * PITCH + ROW_PATCH), walked$_vector(step * PITCH + COLUMN_PATCH));
    }
    barrier();
  }
  return sums;
}
