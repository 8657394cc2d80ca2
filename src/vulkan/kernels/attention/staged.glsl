// Attention for GPUs, whose threads share each tile's operands and weights.

#define EACH_STORED UNROLLED
#define PITCH (SIDE + 1)
shared vec4 weight_block[TILE_COLUMNS * PITCH];

#if SOFTMAX
// Over all the threads that share this one's rows.
vec4 across_columns(vec4 own, bool adds) {
  UNROLLED(i, 4) held0_block[(ROW_PATCH * PITCH + COLUMN_PATCH) * 4 + i] = own[i];
  barrier();
  precise vec4 all = held0_vector(ROW_PATCH * PITCH);
  UNROLLED(other, SIDE - 1) {
    vec4 theirs = held0_vector(ROW_PATCH * PITCH + other + 1);
    all = adds ? all + theirs : max(all, theirs);
  }
  return all;
}
#endif
