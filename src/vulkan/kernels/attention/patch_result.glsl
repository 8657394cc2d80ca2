// This thread's patches of result `$`.
mat4 sums$[FEATURE_TILES$];

uint first_feature$(Walk walk, uint tile) { return (walk.feature_group * FEATURE_TILES$ + tile) * TILE_COLUMNS; }

void clear_sums$() { UNROLLED(tile, FEATURE_TILES$) sums$[tile] = mat4(0); }

void scale_sums$(vec4 factors) {
  UNROLLED(tile, FEATURE_TILES$) UNROLLED(j, 4) {
    precise vec4 scaled = sums$[tile][j] * factors;
    sums$[tile][j] = scaled;
  }
}

void store_sums$(Walk walk) {
  // The copy keeps `sums$` free of dynamic indices.
  vec4 finished[FEATURE_TILES$ * 4];
  UNROLLED(tile, FEATURE_TILES$) UNROLLED(i, 4) finished[tile * 4 + i] = transpose(sums$[tile])[i];
  EACH_STORED(line, FEATURE_TILES$ * 4) {
    uint feature = first_feature$(walk, line / 4) + COLUMN_PATCH * 4;
    store_result$(walk.batch, walk.first_row + ROW_PATCH * 4 + line % 4, feature, finished[line]);
  }
}
