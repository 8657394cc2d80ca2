// The product for the software driver: no shared memory, and every thread takes all of the tile's rows.
// So a load of `a` has one address for all lanes and becomes a broadcast, and only `b` is gathered.

uint column_of(Tile tile, uint j) { return tile.n + j * THREADS + gl_LocalInvocationID.x; }

void run(uint group) {
  Tile tile = tile_of(group);
  a_Cursor rows[THREAD_M];
  b_Cursor columns[THREAD_N];
  T sums[THREAD_M][THREAD_N];
  UNROLLED(i, THREAD_M) rows[i] = plus(a_axis0(tile.batch), a_axis1(min(tile.m + i, args.m - 1)));
  UNROLLED(j, THREAD_N) columns[j] = plus(b_axis0(tile.batch), b_axis1(min(column_of(tile, j), args.n - 1)));
  UNROLLED(i, THREAD_M) UNROLLED(j, THREAD_N) sums[i][j] = T(0);

  for (uint k = tile.k_begin; k < tile.k_end; ++k) {
    a_Cursor a_step = a_axis2(k);
    b_Cursor b_step = b_axis2(k);
    T b[THREAD_N];
    UNROLLED(j, THREAD_N) b[j] = b_load(plus(columns[j], b_step));
    UNROLLED(i, THREAD_M) {
      T a = a_load(plus(rows[i], a_step));
      UNROLLED(j, THREAD_N) sums[i][j] = MULTIPLY_ADD(a, b[j], sums[i][j]);
    }
  }

  // Unrolled, the stores would take seconds to compile. The copy keeps `sums` free of dynamic indices.
  T results[THREAD_M * THREAD_N];
  UNROLLED(i, THREAD_M) UNROLLED(j, THREAD_N) results[i * THREAD_N + j] = sums[i][j];
  [[dont_unroll]] for (uint place = 0; place < min(THREAD_M, args.m - tile.m) * THREAD_N; ++place) {
    uint m = tile.m + place / THREAD_N, n = column_of(tile, place % THREAD_N);
    if (n < args.n) c_store(plus(plus(c_axis0(tile.stored_batch), c_axis1(m)), c_axis2(n)), results[place]);
  }
}
