// Attention's products on matrix units.
//
// A crew of subgroups shares MATRIX_M rows. Each member keeps those rows of one held operand in its registers,
// and makes some columns of that score. It also sums some features of one result.
//
// `matrix_words` starts with a block for each walked operand: first as the scores need it, and then, transposed,
// as the sums do. After those comes a line of scores for each row, of each kind. A row's weights, which are half
// as wide, take the place of its first line.

#define RESULTS (HAS_RESULT0 + HAS_RESULT1)
#define LINES_START ((SCORES > RESULTS ? SCORES : RESULTS) * BLOCK_WORDS)
#define LINE_PITCH (TILE_COLUMNS + 4)
// The second half of a line: the second result's weights, or else what the softmax multiplies the sums by.
#define SECOND_HALF (TILE_COLUMNS / 2)

#define OWN_ROW (SUBGROUP / CREW * MATRIX_M)
#define MEMBER (SUBGROUP % CREW)
#define OWN_RESULT (MEMBER / (CREW / RESULTS))
#define OWN_FEATURE (MEMBER % (CREW / RESULTS) * OWN_SUMS * MATRIX_N)

uint line_of(uint score, uint row) { return LINES_START + (score * TILE_ROWS + row) * LINE_PITCH; }

#if SCORES > 0
#define OWN_SCORE (MEMBER / (CREW / SCORES))
#define OWN_COLUMNS (TILE_COLUMNS / (CREW / SCORES))

KeptA kept[DEPTH_STEPS];

// Takes the held operand that has just been published, if it is this subgroup's.
void keep(uint score) {
  barrier();
  if (score == OWN_SCORE) UNROLLED(step, DEPTH_STEPS) keep_a(kept[step], OWN_ROW * DEPTH_PITCH + step * MATRIX_K / 2, DEPTH_PITCH);
  barrier();
}

void make_scores() {
  UNROLLED(j, OWN_COLUMNS / MATRIX_N) {
    uint column = MEMBER % (CREW / SCORES) * OWN_COLUMNS + j * MATRIX_N;
    Sums scores = sums_of(0.0);
    UNROLLED(step, DEPTH_STEPS) {
      MatrixB walked;
      load_b(walked, OWN_SCORE * BLOCK_WORDS + column * DEPTH_PITCH + step * MATRIX_K / 2, DEPTH_PITCH, BY_COLUMNS);
      scores = multiply_add(kept[step], walked, scores);
    }
    store_sums(scores, line_of(OWN_SCORE, OWN_ROW) + column, LINE_PITCH, BY_ROWS);
  }
}
#endif

Sums sums[OWN_SUMS];

void scale_sums() {
  Sums factors;
  load_sums(factors, line_of(0, OWN_ROW) + SECOND_HALF, LINE_PITCH, BY_ROWS);
  UNROLLED(j, OWN_SUMS) sums[j] = scaled(sums[j], factors);
}

void add_to_sums() {
  UNROLLED(step, TILE_COLUMNS / MATRIX_K) {
    uint word = step * MATRIX_K / 2;
    MatrixA weights;
    load_a(weights, line_of(0, OWN_ROW) + OWN_RESULT * SECOND_HALF + word, LINE_PITCH, BY_ROWS);
    UNROLLED(j, OWN_SUMS) {
      MatrixB summed;
      load_b(summed, OWN_RESULT * BLOCK_WORDS + (OWN_FEATURE + j * MATRIX_N) * SUMMED_PITCH + word, SUMMED_PITCH, BY_COLUMNS);
      sums[j] = multiply_add(weights, summed, sums[j]);
    }
  }
}

void store_matrix(Walk walk, uint first_word, uint first_feature) {
  const uint vectors = MATRIX_M * MATRIX_N / 4;
  [[dont_unroll]] for (uint next = LANE; next < vectors; next += SUBGROUP_SIZE) {
    uint place = held_below(next, vectors) * 4;
    uint row = walk.first_row + OWN_ROW + place / MATRIX_N, feature = first_feature + place % MATRIX_N;
    vec4 four;
    UNROLLED(i, 4) four[i] = uintBitsToFloat(matrix_words[first_word + place + i]);
#if HAS_RESULT0
    if (OWN_RESULT == 0) store_result0(walk.batch, row, feature, four);
#endif
#if HAS_RESULT1
    if (OWN_RESULT == HAS_RESULT0) store_result1(walk.batch, row, feature, four);
#endif
  }
}

void store_results(Walk walk) {
  uint first_word = SUBGROUP * MATRIX_M * MATRIX_N;
  // A loop, so that there is one copy of the fused store. The test keeps `sums` free of dynamic indices.
  [[dont_unroll]] for (uint matrix = 0; matrix < OWN_SUMS; ++matrix) {
    Sums chosen = sums[0];
    UNROLLED(j, OWN_SUMS) if (matrix == j) chosen = sums[j];
    store_sums(chosen, first_word, MATRIX_N, BY_ROWS);
    subgroup_barrier();
    store_matrix(walk, first_word, OWN_FEATURE + matrix * MATRIX_N);
    subgroup_barrier();
  }
}
