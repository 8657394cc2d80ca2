// Attention for GPUs, whose threads share each tile's operands and weights.

#define EACH_STORED UNROLLED
#define PITCH (SIDE + 1)
shared vec4 weight_block[TILE * PITCH];

// Over all the threads that share this one's rows.
vec4 across_columns(vec4 own, bool adds) {
  UNROLLED(i, 4) left0_block[(ROW_PATCH * PITCH + COLUMN_PATCH) * 4 + i] = own[i];
  barrier();
  precise vec4 all = left0_vector(ROW_PATCH * PITCH);
  UNROLLED(other, SIDE - 1) {
    vec4 theirs = left0_vector(ROW_PATCH * PITCH + other + 1);
    all = adds ? all + theirs : max(all, theirs);
  }
  return all;
}

void add_values(mat4 weights, uint batch, uint first_column, uint first_feature) {
  UNROLLED(j, 4) weight_block[(COLUMN_PATCH * 4 + j) * PITCH + ROW_PATCH] = weights[j];
  uint depth = min(TILE, args.columns - first_column);
  UNROLLED(tile, FEATURE_TILES) {
    value_start(batch, first_feature + tile * TILE, args.features);
    value_fetch(first_column);
    for (uint k = 0; k < depth; k += TILE_K) {
      value_publish(0);
      barrier();
      value_fetch(first_column + k + TILE_K);
      uint first = held_below(k, TILE - TILE_K + 1) * PITCH + ROW_PATCH;
      UNROLLED(step, TILE_K) {
        add_outer_product(results[tile], weight_block[first + step * PITCH], value_vector(step * PITCH + COLUMN_PATCH));
      }
      barrier();
    }
  }
}
