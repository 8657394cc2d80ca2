// Turns a tile's lines of scores into weights, in place.
//
// The port takes four keys of one query at a time, which is a quad, and a word of weights has two columns. So a
// thread takes a run of one line if the rows are queries, and a shorter run of four lines if they are keys.

#define PATCH_ROWS (ROWS_ARE_KEYS ? 4 : 1)
#define EVEN_SHARE (TILE_ROWS * TILE_COLUMNS / THREADS)
#define QUADS (EVEN_SHARE < 8 ? 2 : EVEN_SHARE / 4)
#define PATCH_COLUMNS (QUADS * 4 / PATCH_ROWS)
#define LINE_THREADS (TILE_COLUMNS / PATCH_COLUMNS)
#define THREAD (SUBGROUP * SUBGROUP_SIZE + LANE)
#define HAS_PATCH (EVEN_SHARE >= 8 || THREAD < TILE_ROWS / PATCH_ROWS * LINE_THREADS)
#define PATCH_ROW (THREAD / LINE_THREADS * PATCH_ROWS)
#define PATCH_COLUMN (THREAD % LINE_THREADS * PATCH_COLUMNS)

mat2x4 quads[QUADS];

uint pack_operands(vec2 pair) { return operand_to_bits(pair.x) | operand_to_bits(pair.y) << 16; }

// For the threads that share a line.
void line_barrier() {
  if (LINE_THREADS <= SUBGROUP_SIZE) subgroup_barrier();
  else barrier();
}

vec4 quad_of(uint score, uint quad) {
  vec4 four = vec4(0);
  uint first = line_of(score, PATCH_ROW) + PATCH_COLUMN;
  if (score < SCORES) UNROLLED(i, 4) four[i] = uintBitsToFloat(matrix_words[first + (ROWS_ARE_KEYS ? i * LINE_PITCH + quad : quad * 4 + i)]);
  return four;
}

void weigh_patch(Walk walk, uint batch, uint first_column) {
  uint row = walk.first_row + PATCH_ROW, column = first_column + PATCH_COLUMN;
#define PAIR(quad) ROWS_ARE_KEYS ? column + quad : row, ROWS_ARE_KEYS ? row : column + quad * 4
#define WEIGHED(quad) weigh(batch, PAIR(quad), quad_of(0, quad), quad_of(1, quad))
#if WEIGHS_IN_TURN
  [[dont_unroll]] for (uint quad = 0; quad < QUADS; ++quad) {
    UNROLLED(earlier, QUADS - 1) quads[earlier] = quads[earlier + 1];
    quads[QUADS - 1] = WEIGHED(quad);
  }
#else
  UNROLLED(quad, QUADS) quads[quad] = WEIGHED(quad);
#endif
  [[dont_flatten]] if (is_on_an_edge(walk.first_row, first_column)) UNROLLED(quad, QUADS) hide_unseen(PAIR(quad), quads[quad]);
  UNROLLED(quad, QUADS) save(batch, PAIR(quad), quads[quad][1]);
}

void publish_weights(uint yielded, uint first_word) {
  UNROLLED(row, PATCH_ROWS) UNROLLED(word, PATCH_COLUMNS / 2) {
    vec2 pair;
    UNROLLED(i, 2) {
      uint column = word * 2 + i;
      pair[i] = quads[ROWS_ARE_KEYS ? column : column / 4][yielded][ROWS_ARE_KEYS ? row : column % 4];
    }
    matrix_words[line_of(0, PATCH_ROW + row) + first_word + PATCH_COLUMN / 2 + word] = pack_operands(pair);
  }
}

#if SOFTMAX
shared float exchanged[THREADS];
float largest = -INFINITY;
// Of this thread's own columns.
float total = 0;

float across_line(float own, bool adds) {
  exchanged[THREAD] = own;
  line_barrier();
  uint first = THREAD / LINE_THREADS * LINE_THREADS;
  precise float all = exchanged[first];
  UNROLLED(other, LINE_THREADS - 1) all = adds ? all + exchanged[first + other + 1] : max(all, exchanged[first + other + 1]);
  return all;
}

void publish_factor(float factor) {
  const uint words = MATRIX_N < LINE_THREADS ? 1 : MATRIX_N / LINE_THREADS;
  uint first = line_of(0, PATCH_ROW) + SECOND_HALF + THREAD % LINE_THREADS * words;
  if (HAS_PATCH) UNROLLED(i, words) matrix_words[first + i] = floatBitsToUint(factor);
}

void soften() {
  float own = largest;
  UNROLLED(quad, QUADS) UNROLLED(i, 4) own = max(own, quads[quad][0][i]);
  float before = largest;
  largest = across_line(own, false);
  vec4 shift = vec4(shift_for(largest));
  float shrink = raised(vec4(before), shift).x;
  precise float sum = total * shrink;
  UNROLLED(quad, QUADS) {
    vec4 shares = raised(quads[quad][0], shift);
    UNROLLED(i, 4) sum += shares[i];
    quads[quad][0] = shares * quads[quad][1];
  }
  total = sum;
  publish_factor(shrink);
}

void normalize_sums(Walk walk) {
  float whole = across_line(total, true);
  publish_factor(normalizer(whole));
  if (HAS_PATCH && PATCH_COLUMN == 0) store_statistic(walk.batch, walk.first_row + PATCH_ROW, largest, whole);
  barrier();
  scale_sums();
  barrier();
}
#endif

void make_weights(Walk walk, uint batch, uint first_column) {
  UNROLLED(quad, QUADS) quads[quad] = mat2x4(0);
  if (HAS_PATCH) weigh_patch(walk, batch, first_column);
#if SOFTMAX
  soften();
#elif SCORES > 0
  line_barrier();
#endif
  if (HAS_PATCH && HAS_RESULT0 != 0) publish_weights(1, 0);
  if (HAS_PATCH && HAS_RESULT1 != 0) publish_weights(0, HAS_RESULT0 * SECOND_HALF);
}
