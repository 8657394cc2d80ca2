// The product for matrix units: blocks of both operands in shared memory, and PART_M × PART_N sums in each
// subgroup's accumulators. The sums reach the store through the same memory.

#define MATRICES_M (PART_M / MATRIX_M)
#define MATRICES_N (PART_N / MATRIX_N)
#define FIRST_M (SUBGROUP % (TILE_M / PART_M) * PART_M)
#define FIRST_N (SUBGROUP / (TILE_M / PART_M) * PART_N)
#define B_BLOCK (TILE_M * a_PITCH)
#define FINISHED (SUBGROUP * MATRIX_M * MATRIX_N)
// The sums in a line of a matrix, along the output's faster axis.
#define LINE (c_ALONG_M ? MATRIX_M : MATRIX_N)

// Small matrices make for so many steps that, unrolled, they take the driver a minute to compile.
#if MATRIX_K < 16 || IMITATES_MATRICES
#define SHORT_LOOP [[dont_unroll]]
#else
#define SHORT_LOOP [[unroll]]
#endif

Sums sums[MATRICES_M][MATRICES_N];

// The matrices that start these many words along the blocks' lines.
void multiply_at(uint a_word, uint b_word) {
  MatrixB b[MATRICES_N];
  UNROLLED(j, MATRICES_N) load_b(b[j], B_BLOCK + (FIRST_N + j * MATRIX_N) * b_PITCH + b_word, b_PITCH, BY_COLUMNS);
  UNROLLED(i, MATRICES_M) {
    MatrixA a;
    load_a(a, (FIRST_M + i * MATRIX_M) * a_PITCH + a_word, a_PITCH, BY_ROWS);
    UNROLLED(j, MATRICES_N) sums[i][j] = multiply_add(a, b[j], sums[i][j]);
  }
}

void multiply_blocks() {
  // Split operands take three products. That of the low parts is too small to matter.
  const uint products = a_SPLITS != 0 ? 3 : 1, steps = a_STEP / MATRIX_K * products, low = a_STEP / 2;
  SHORT_LOOP for (uint turn = 0; turn < steps; ++turn) {
    uint step = held_below(turn, steps), word = step / products * MATRIX_K / OPERANDS_IN_A_WORD;
    multiply_at(word + (step % products == 1 ? low : 0), word + (step % products == 2 ? low : 0));
  }
}

void store_finished(uint batch, uint first_m, uint first_n) {
  [[dont_unroll]] for (uint next = LANE * c_WIDTH; next < MATRIX_M * MATRIX_N; next += SUBGROUP_SIZE * c_WIDTH) {
    uint place = held_below(next / c_WIDTH, MATRIX_M * MATRIX_N / c_WIDTH) * c_WIDTH;
    Sum values[c_WIDTH];
    UNROLLED(i, c_WIDTH) values[i] = sum_from_bits(matrix_words[FINISHED + place + i]);
    uint along = place % LINE, across = place / LINE;
    uint m = first_m + (c_ALONG_M ? along : across), n = first_n + (c_ALONG_M ? across : along);
    if (m >= args.m || n >= args.n) continue;
    c_Cursor at = plus(plus(c_axis0(batch), c_axis1(m)), c_axis2(n));
#if c_WIDTH == 4
    c_store4(at, values);
#else
    c_store(at, values[0]);
#endif
  }
}

void run(uint group) {
  Tile tile = tile_of(group);
  UNROLLED(i, MATRICES_M) UNROLLED(j, MATRICES_N) sums[i][j] = sums_of(Sum(0));
  a_start(tile.batch, tile.m, args.m);
  b_start(tile.batch, tile.n, args.n);
  // The loop is a step ahead of the products. Were loads under way as it turns, compilers would copy their
  // registers, and wait for them to do so.
  for (uint k = tile.k_begin; k < tile.k_end + a_STEP; k += a_STEP) {
    a_fetch(k);
    b_fetch(k);
    if (k > tile.k_begin) multiply_blocks();
    barrier();
    a_publish(0);
    b_publish(B_BLOCK);
    barrier();
  }

  // A loop, so that there is one copy of the fused store. The test keeps `sums` free of dynamic indices.
  [[dont_unroll]] for (uint matrix = 0; matrix < MATRICES_M * MATRICES_N; ++matrix) {
    uint down = matrix / MATRICES_N, along = matrix % MATRICES_N;
    Sums chosen = sums[0][0];
    UNROLLED(i, MATRICES_M) UNROLLED(j, MATRICES_N) if (matrix == i * MATRICES_N + j) chosen = sums[i][j];
    store_sums(chosen, FINISHED, LINE, c_ALONG_M ? BY_COLUMNS : BY_ROWS);
    subgroup_barrier();
    store_finished(tile.stored_batch, tile.m + FIRST_M + down * MATRIX_M, tile.n + FIRST_N + along * MATRIX_N);
    subgroup_barrier();
  }
}
