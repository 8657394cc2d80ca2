// The product for GPUs: blocks of both operands in shared memory, and PART_M × PART_N sums in each
// thread's registers. A thread's sums are 4 × 4 patches spread across the tile, so that neighbouring
// threads read neighbouring vectors. TILE_K and STAGED_K count words, which may be pairs of float16s.

#define THREADS_M (TILE_M / PART_M)
#define THREADS_N (TILE_N / PART_N)

// Neighbouring threads follow the output's faster axis.
#define FIRST_M (c_ALONG_M ? gl_LocalInvocationID.x % THREADS_M : gl_LocalInvocationID.x / THREADS_N)
#define FIRST_N (c_ALONG_M ? gl_LocalInvocationID.x / THREADS_M : gl_LocalInvocationID.x % THREADS_N)

uint row_of(uint i) { return (FIRST_M + i / 4 * THREADS_M) * 4 + i % 4; }
uint column_of(uint j) { return (FIRST_N + j / 4 * THREADS_N) * 4 + j % 4; }

T sums[PART_M][PART_N];

void multiply_blocks(uint slot) {
  UNROLLED(k, TILE_K) {
    a_Word4 a[PART_M / 4], b[PART_N / 4];
    UNROLLED(i, PART_M / 4) a[i] = a_vector(slot * a_PITCH + FIRST_M + (k * a_PITCH + i * THREADS_M));
    UNROLLED(j, PART_N / 4) b[j] = b_vector(slot * b_PITCH + FIRST_N + (k * b_PITCH + j * THREADS_N));
    UNROLLED(i, PART_M) UNROLLED(j, PART_N) {
      sums[i][j] = MULTIPLY_ADD(a[i / 4][i % 4], b[j / 4][j % 4], sums[i][j]);
    }
  }
}

void store_sums(Tile tile) {
  const uint step_m = c_ALONG_M ? c_WIDTH : 1;
  const uint step_n = c_ALONG_M ? 1 : c_WIDTH;
  UNROLLED(row, PART_M / step_m) UNROLLED(column, PART_N / step_n) {
    uint i = row * step_m, j = column * step_n;
    uint m = tile.m + row_of(i), n = tile.n + column_of(j);
    c_Cursor at = plus(plus(c_axis0(tile.stored_batch), c_axis1(m)), c_axis2(n));
    if (m < args.m && n < args.n) {
#if c_WIDTH == 4
      T vector[4];
      UNROLLED(lane, 4) vector[lane] = sums[i + lane % step_m][j + lane % step_n];
      c_store4(at, vector);
#else
      c_store(at, sums[i][j]);
#endif
    }
  }
}

void run(uint group) {
  Tile tile = tile_of(group);
  UNROLLED(i, PART_M) UNROLLED(j, PART_N) sums[i][j] = T(0);
  a_start(tile.batch, tile.m, args.m);
  b_start(tile.batch, tile.n, args.n);
  a_fetch(tile.k_begin);
  b_fetch(tile.k_begin);
  for (uint k = tile.k_begin; k < tile.k_end; k += a_STEP) {
    // Where shared memory holds two blocks they take turns, which saves the second barrier.
    uint slot = k / a_STEP % (STAGED_K / TILE_K) * TILE_K;
    a_publish(slot);
    b_publish(slot);
    barrier();
    a_fetch(k + a_STEP);
    b_fetch(k + a_STEP);
    multiply_blocks(slot);
    if (STAGED_K == TILE_K) barrier();
  }
  store_sums(tile);
}
