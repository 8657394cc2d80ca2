// The product for the software driver: no shared memory, and every thread takes all of the tile's rows.
// So a load of `a` has one address for all lanes and becomes a broadcast, and only `b` is gathered.
//
// The sums outnumber the CPU's registers. Each band of four rows is brought into registers, takes TILE_K
// steps and is put back. The branch around a band is what stops LLVM from interleaving the bands.

#define BAND 4

a_Cursor rows[PART_M];
b_Cursor columns[PART_N];
T sums[PART_M][PART_N];
// A copy, which keeps `sums` free of dynamic indices.
T results[PART_M * PART_N];

uint column_of(Tile tile, uint j) { return tile.n + j * THREADS + gl_LocalInvocationID.x; }
a_Cursor row_at(Tile tile, uint i) { return plus(a_axis0(tile.batch), a_axis1(held_below(tile.m + i, args.m))); }
b_Cursor column_at(Tile tile, uint j) {
  return plus(b_axis0(tile.batch), b_axis1(held_below(column_of(tile, j), args.n)));
}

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

// The steps past the last whole TILE_K, and the stores, of one column. These are loops over the rows, because
// unrolled they would take longer to compile than all the rest.
void finish_column(Tile tile, uint j, uint first_step) {
  uint n = column_of(tile, j);
  bool has_steps = first_step < tile.k_end;
  a_Cursor a_steps[TILE_K - 1];
  T b[TILE_K - 1];
  UNROLLED(step, TILE_K - 1) {
    uint k = held_below(first_step + step, args.k);
    a_steps[step] = a_axis2(k);
    b[step] = b_load(plus(column_at(tile, j), b_axis2(k)));
  }
  c_Cursor column = plus(c_axis0(tile.stored_batch), c_axis2(held_below(n, args.n)));
  [[dont_unroll]] for (uint i = 0; i < min(PART_M, args.m - tile.m); ++i) {
    T sum = results[i * PART_N + j];
    if (has_steps) UNROLLED(step, TILE_K - 1) {
      T next = MULTIPLY_ADD(a_load(plus(row_at(tile, i), a_steps[step])), b[step], sum);
      sum = mix(sum, next, first_step + step < tile.k_end);
    }
    if (n < args.n) c_store(plus(column, c_axis1(held_below(tile.m + i, args.m))), sum);
  }
}

void run(uint group) {
  Tile tile = tile_of(group);
  UNROLLED(i, PART_M) rows[i] = row_at(tile, i);
  UNROLLED(j, PART_N) columns[j] = column_at(tile, j);
  UNROLLED(i, PART_M) UNROLLED(j, PART_N) sums[i][j] = T(0);

  uint whole_end = tile.k_end / TILE_K * TILE_K;
  if (whole_end > 0) {
    for (uint k = tile.k_begin; k < whole_end; k += TILE_K) take_steps(tile, held_below(k, whole_end - TILE_K + 1));
  }
  UNROLLED(i, PART_M) UNROLLED(j, PART_N) results[i * PART_N + j] = sums[i][j];
  [[dont_unroll]] for (uint j = 0; j < PART_N; ++j) finish_column(tile, j, whole_end);
}
