// This thread's four rows of `held$`, which are gathered once.
vec4 held$_rows[DEPTH$];

void start_scores$(uint batch, uint row) {
  // Unrolled, the loads would take seconds to compile. The copy keeps `held$_rows` free of dynamic indices.
  float loaded[DEPTH$ * 4];
  [[dont_unroll]] for (uint place = 0; place < DEPTH$ * 4; ++place) {
    held$_Cursor line = plus(held$_axis0(batch), held$_axis1(min(row + ROW_PATCH * 4 + place % 4, args.rows - 1)));
    loaded[place] = held$_load(plus(line, held$_axis2(held_below(place / 4, DEPTH$))));
  }
  UNROLLED(k, DEPTH$) UNROLLED(i, 4) held$_rows[k][i] = loaded[k * 4 + i];
}

mat4 scores$(uint batch, uint row, uint column) {
  mat4 sums = mat4(0);
  UNROLLED(j, 4) {
    // This branch also stops LLVM from interleaving more sums than it has registers for.
    if (column + j >= args.columns) continue;
    walked$_Cursor line = plus(walked$_axis0(batch), walked$_axis1(min(column + j, args.columns - 1)));
#if walked$_WIDTH == 4
    UNROLLED(quad, DEPTH$ / 4) {
      float four[4] = walked$_load4(plus(line, walked$_axis2(quad * 4)));
      UNROLLED(k, 4) sums[j] = fma(held$_rows[quad * 4 + k], vec4(four[k]), sums[j]);
    }
#else
    UNROLLED(k, DEPTH$) sums[j] = fma(held$_rows[k], vec4(walked$_load(plus(line, walked$_axis2(k)))), sums[j]);
#endif
  }
  return sums;
}
