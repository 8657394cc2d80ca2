// A workgroup's walk, in the forms whose threads hold patches.

#if SOFTMAX
vec4 largest = vec4(-INFINITY);
// Of this thread's own columns.
vec4 total = vec4(0);

mat4 soften(mat4 logits, mat4 factors) {
  vec4 before = largest;
  largest = max(before, across_columns(max(max(logits[0], logits[1]), max(logits[2], logits[3])), false));
  vec4 shift;
  UNROLLED(i, 4) shift[i] = shift_for(largest[i]);
  vec4 shrink = raised(before, shift);
  scale_sums1(shrink);
  precise vec4 sum = total * shrink;
  precise mat4 weights;
  UNROLLED(j, 4) {
    vec4 shares = raised(logits[j], shift);
    sum += shares;
    weights[j] = shares * factors[j];
  }
  total = sum;
  return weights;
}

void normalize_sums(Walk walk) {
  vec4 totals = across_columns(total, true), factors;
  UNROLLED(i, 4) {
    factors[i] = normalizer(totals[i]);
    if (COLUMN_PATCH == 0 && walk.feature_group == 0) {
      store_statistic(walk.batch, walk.first_row + ROW_PATCH * 4 + i, largest[i], totals[i]);
    }
  }
  scale_sums1(factors);
}
#endif

// Turns a patch into one whose vectors run along keys, or back.
mat4 turned(mat4 part) { return ROWS_ARE_KEYS ? part : transpose(part); }

// Gives this thread's patch of what the port yields: `first` is weights or logits, and `second` the rest.
void weigh_patch(Walk walk, uint batch, uint first_column, out mat4 first, out mat4 second) {
  uint row = walk.first_row + ROW_PATCH * 4, column = first_column + COLUMN_PATCH * 4;
  uint query = ROWS_ARE_KEYS ? column : row, key = ROWS_ARE_KEYS ? row : column;
  first = second = mat4(0);
#if SCORES > 0
  first = turned(scores0(batch, walk.first_row, first_column));
#endif
#if WEIGHS_IN_TURN
  // Meanwhile the scores wait in shared memory.
  UNROLLED(i, 4) OWN_WEIGHTS(i) = first[i];
#endif
#if SCORES > 1
  second = turned(scores1(batch, walk.first_row, first_column));
#endif

#if WEIGHS_IN_TURN
  [[dont_unroll]] for (uint i = 0; i < 4; ++i) {
    mat2x4 line = weigh(batch, query + i, key, OWN_WEIGHTS(i), second[0]);
    hide_unseen(query + i, key, line);
    if (walk.feature_group == 0) save(batch, query + i, key, line[1]);
    OWN_WEIGHTS(i) = line[0];
    // Turning them round keeps them free of dynamic indices.
    second = mat4(second[1], second[2], second[3], line[1]);
  }
  UNROLLED(i, 4) first[i] = OWN_WEIGHTS(i);
#else
  mat2x4 lines[4];
  UNROLLED(i, 4) lines[i] = weigh(batch, query + i, key, first[i], second[i]);
  [[dont_flatten]] if (is_on_an_edge(walk.first_row, first_column)) UNROLLED(i, 4) hide_unseen(query + i, key, lines[i]);
  if (walk.feature_group == 0) UNROLLED(i, 4) save(batch, query + i, key, lines[i][1]);
  UNROLLED(i, 4) {
    first[i] = lines[i][0];
    second[i] = lines[i][1];
  }
#endif
  first = turned(first);
  second = turned(second);
}

void add_tile(Walk walk, uint batch, uint first_column) {
  start_afresh(first_column, walk, batch);
  mat4 first, second;
  weigh_patch(walk, batch, first_column, first, second);
#if SOFTMAX
  first = soften(first, second);
#endif
#if HAS_RESULT0
  add_to_sums0(second, walk, batch, first_column);
#endif
#if HAS_RESULT1
  add_to_sums1(first, walk, batch, first_column);
#endif
}

#define CLEAR_SUMS(n) clear_sums##n();
#define START_SCORES(n) start_scores##n(batch, walk.first_row);
#define STORE_SUMS(n) store_sums##n(walk);

void run(uint group) {
  Walk walk = walk_of(group);
  EACH_RESULT(CLEAR_SUMS)
  for (uint repeat = 0; repeat < args.repeats; ++repeat) {
    uint batch = walk.batch * args.repeats + held_below(repeat, args.repeats);
    EACH_SCORE(START_SCORES)
    for (uint next = walk.begin; next < walk.end; next += TILE_COLUMNS) add_tile(walk, batch, held_below(next, args.columns));
  }
#if SOFTMAX
  normalize_sums(walk);
#endif
  EACH_RESULT(STORE_SUMS)
}
