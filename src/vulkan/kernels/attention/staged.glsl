// Attention for GPUs, whose threads share each tile's operands and weights.

#define EACH_STORED UNROLLED
#if PREFETCHES
#define EACH_STEP UNROLLED(step, TILE_K)
#else
// Intel's compiler keeps a second copy of the sums in a loop that adds to them more than once.
#define EACH_STEP [[dont_unroll]] for (uint step = 0; step < TILE_K; ++step)
#endif
#define PITCH (SIDE + 1)
shared vec4 weight_block[TILE_COLUMNS * PITCH];
#define OWN_WEIGHTS(j) weight_block[(COLUMN_PATCH * 4 + j) * PITCH + ROW_PATCH]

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
