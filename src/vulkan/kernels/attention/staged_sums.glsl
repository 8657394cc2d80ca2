void add_to_sums$(mat4 weights, Walk walk, uint batch, uint first_column) {
  UNROLLED(j, 4) OWN_WEIGHTS(j) = weights[j];
  uint depth = min(TILE_COLUMNS, args.columns - first_column);
  UNROLLED(tile, FEATURE_TILES$) {
    summed$_start(batch, first_feature$(walk, tile), args.width$);
    EARLY(summed$_fetch(first_column));
    for (uint k = 0; k < depth; k += TILE_K) {
      LATE(summed$_fetch(first_column + k));
      summed$_publish(0);
      barrier();
      EARLY(summed$_fetch(first_column + k + TILE_K));
      uint first = held_below(k, TILE_COLUMNS - TILE_K + 1) * PITCH + ROW_PATCH;
      EACH_STEP {
        add_outer_product(sums$[tile], weight_block[first + step * PITCH], summed$_vector(step * PITCH + COLUMN_PATCH));
      }
      barrier();
    }
  }
}
