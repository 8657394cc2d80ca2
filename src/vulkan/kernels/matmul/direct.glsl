// The product for the software driver: no shared memory, and every thread takes all of the tile's rows.
// So a load of `a` has one address for all lanes and becomes a broadcast, and only `b` is gathered.
//
// The sums outnumber the CPU's registers. Each band of four rows is brought into registers, takes TILE_K
// steps and is put back. The branch around a band is what stops LLVM from interleaving the bands.

#define BAND 4

a_Cursor rows[PART_M];
b_Cursor columns[PART_N];
T sums[PART_M][PART_N];

uint column_of(Tile tile, uint j) { return tile.n + j * THREADS + gl_LocalInvocationID.x; }

void take_steps(Tile tile, uint k) {
  a_Cursor a_steps[TILE_K];
  T b[TILE_K][PART_N];
  UNROLLED(step, TILE_K) {
    a_steps[step] = a_axis2(k + step);
    b_Cursor b_step = b_axis2(k + step);
    UNROLLED(j, PART_N) b[step][j] = b_load(plus(columns[j], b_step));
  }
  UNROLLED(band, PART_M / BAND) {
    if (tile.m + band * BAND >= args.m) continue;
    UNROLLED(quad, TILE_K / 4) {
      T a[BAND][4];
      UNROLLED(line, 4) {
#if a_WIDTH == 1
        UNROLLED(step, 4) a[line][step] = a_load(plus(rows[band * BAND + line], a_steps[quad * 4 + step]));
#elif a_ALONG_K
        a[line] = a_load4(plus(rows[band * BAND + line], a_steps[quad * 4]));
#else
        T column[4] = a_load4(plus(rows[band * BAND], a_steps[quad * 4 + line]));
        UNROLLED(i, BAND) a[i][line] = column[i];
#endif
      }
      UNROLLED(step, 4) UNROLLED(i, BAND) UNROLLED(j, PART_N) {
        sums[band * BAND + i][j] = MULTIPLY_ADD(a[i][step], b[quad * 4 + step][j], sums[band * BAND + i][j]);
      }
    }
  }
}

void take_one_step(uint k) {
  a_Cursor a_step = a_axis2(k);
  UNROLLED(j, PART_N) {
    T b = b_load(plus(columns[j], b_axis2(k)));
    UNROLLED(i, PART_M) sums[i][j] = MULTIPLY_ADD(a_load(plus(rows[i], a_step)), b, sums[i][j]);
  }
}

void run(uint group) {
  Tile tile = tile_of(group);
  UNROLLED(i, PART_M) rows[i] = plus(a_axis0(tile.batch), a_axis1(min(tile.m + i, args.m - 1)));
  UNROLLED(j, PART_N) columns[j] = plus(b_axis0(tile.batch), b_axis1(min(column_of(tile, j), args.n - 1)));
  UNROLLED(i, PART_M) UNROLLED(j, PART_N) sums[i][j] = T(0);

  uint whole_end = tile.k_end / TILE_K * TILE_K;
  if (whole_end > 0) {
    for (uint k = tile.k_begin; k < whole_end; k += TILE_K) take_steps(tile, held_below(k, whole_end - TILE_K + 1));
  }
  for (uint k = whole_end; k < tile.k_end; ++k) take_one_step(held_below(k, args.k));

  // Unrolled, the stores would take seconds to compile. The copy keeps `sums` free of dynamic indices.
  T results[PART_M * PART_N];
  UNROLLED(i, PART_M) UNROLLED(j, PART_N) results[i * PART_N + j] = sums[i][j];
  [[dont_unroll]] for (uint place = 0; place < min(PART_M, args.m - tile.m) * PART_N; ++place) {
    uint m = held_below(tile.m + place / PART_N, args.m), n = column_of(tile, place % PART_N);
    if (n < args.n) c_store(plus(plus(c_axis0(tile.stored_batch), c_axis1(m)), c_axis2(n)), results[place]);
  }
}
