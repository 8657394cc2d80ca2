// The product for GPUs: blocks of both operands in shared memory, and THREAD_M × THREAD_N sums in each
// thread's registers. A thread's sums are 4 × 4 patches spread across the tile, so that neighbouring
// threads read neighbouring vectors.

#define THREADS_M (TILE_M / THREAD_M)
#define THREADS_N (TILE_N / THREAD_N)

// Neighbouring threads follow the output's faster axis.
uint row_of(uint i) {
  uint thread = c_ALONG_M ? gl_LocalInvocationID.x % THREADS_M : gl_LocalInvocationID.x / THREADS_N;
  return (i / 4 * THREADS_M + thread) * 4 + i % 4;
}

uint column_of(uint j) {
  uint thread = c_ALONG_M ? gl_LocalInvocationID.x / THREADS_M : gl_LocalInvocationID.x % THREADS_N;
  return (j / 4 * THREADS_N + thread) * 4 + j % 4;
}

T sums[THREAD_M][THREAD_N];

void multiply_blocks() {
  UNROLLED(k, TILE_K) {
    T a[THREAD_M], b[THREAD_N];
    UNROLLED(i, THREAD_M) a[i] = a_block[k * a_PITCH + row_of(i)];
    UNROLLED(j, THREAD_N) b[j] = b_block[k * b_PITCH + column_of(j)];
    UNROLLED(i, THREAD_M) UNROLLED(j, THREAD_N) sums[i][j] = MULTIPLY_ADD(a[i], b[j], sums[i][j]);
  }
}

void store_sums(Tile tile) {
  const uint step_m = c_ALONG_M ? c_WIDTH : 1;
  const uint step_n = c_ALONG_M ? 1 : c_WIDTH;
  UNROLLED(row, THREAD_M / step_m) UNROLLED(column, THREAD_N / step_n) {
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
  UNROLLED(i, THREAD_M) UNROLLED(j, THREAD_N) sums[i][j] = T(0);
  a_start(tile.batch, tile.m, args.m);
  b_start(tile.batch, tile.n, args.n);
  a_fetch(tile.k_begin);
  b_fetch(tile.k_begin);
  for (uint k = tile.k_begin; k < tile.k_end; k += TILE_K) {
    a_publish(k);
    b_publish(k);
    barrier();
    a_fetch(k + TILE_K);
    b_fetch(k + TILE_K);
    multiply_blocks();
    barrier();
  }
  store_sums(tile);
}
