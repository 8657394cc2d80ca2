// Attention for VK_NV_cooperative_matrix2. A tile of scores is one matrix, and becomes the weights without
// leaving the registers.

#define Scores coopmat<float, WHOLE_GROUP, TILE_ROWS, TILE_COLUMNS, gl_MatrixUseAccumulator>
#define Weights coopmat<Operand, WHOLE_GROUP, TILE_ROWS, TILE_COLUMNS, gl_MatrixUseA>
#define Results coopmat<float, WHOLE_GROUP, TILE_ROWS, FEATURES, gl_MatrixUseAccumulator>

// The functions that are applied to each element of a matrix are told only their place in it.
Walk own_walk;
uint own_batch;
uint own_column;
#define PLACE const uint row, const uint column
#define QUERY (ROWS_ARE_KEYS ? own_column + column : own_walk.first_row + row)
#define KEY (ROWS_ARE_KEYS ? own_walk.first_row + row : own_column + column)

weight_Yields weigh_pair(uint query, uint key, float score, float gradient) {
  weight_Cursor line = plus(weight_axis0(own_batch), weight_axis1(min(query, QUERIES - 1)));
  return weight_load(plus(line, weight_axis2(min(key, KEYS - 1))), weight_Given(score, gradient));
}

float first_yielded(PLACE, const float score, const float gradient) { return weigh_pair(QUERY, KEY, score, gradient).value0; }
float second_yielded(PLACE, const float score, const float gradient) { return weigh_pair(QUERY, KEY, score, gradient).value1; }
float hide_first(PLACE, const float value) { return mix(HIDDEN, value, KEY < keys_seen_by(QUERY)); }
float hide_second(PLACE, const float value) { return mix(0.0, value, KEY < keys_seen_by(QUERY)); }

#if SAVES
float save_one(PLACE, const float gradient) {
  if (QUERY < QUERIES && KEY < KEYS) saved_store(plus(plus(saved_axis0(own_batch), saved_axis1(QUERY)), saved_axis2(KEY)), gradient);
  return gradient;
}
#endif

#define DECLARE_HELD(n) held##n##_Matrix held##n;
#define DECLARE_SUMS(n)                                                                                    \
  Results sums##n;                                                                                         \
  float store_sum##n(PLACE, const float sum) {                                                             \
    uint own_row = own_walk.first_row + row;                                                               \
    result##n##_Cursor line = plus(result##n##_axis0(own_walk.batch), result##n##_axis1(own_row));         \
    if (own_row < args.rows && column < args.width##n) result##n##_store(plus(line, result##n##_axis2(column)), sum); \
    return sum;                                                                                            \
  }
EACH_SCORE(DECLARE_HELD)
EACH_RESULT(DECLARE_SUMS)

#if SOFTMAX
// Every column has its row's.
Scores largest;
// Of each column alone.
Scores total;

float largest_of(const float a, const float b) { return max(a, b); }
float sum_of(const float a, const float b) { return a + b; }
float larger_one(PLACE, const float a, const float b) { return max(a, b); }
float raised_one(PLACE, const float logit, const float top) { return raised(vec4(logit), vec4(shift_for(top))).x; }

float normalizer_one(PLACE, const float whole, const float top) {
  if (column == 0) store_statistic(own_walk.batch, QUERY, top, whole);
  return normalizer(whole);
}

void scale_sums(Scores by_row) {
  // A reduction is what changes the number of columns.
  Results factors;
  coopMatReduceNV(factors, by_row, gl_CooperativeMatrixReduceRowNV, largest_of);
  sums1 = sums1 * factors;
}

Scores soften(Scores logits) {
  Scores own, top, shrink, shares;
  coopMatReduceNV(own, logits, gl_CooperativeMatrixReduceRowNV, largest_of);
  coopMatPerElementNV(top, own, larger_one, largest);
  coopMatPerElementNV(shrink, largest, raised_one, top);
  coopMatPerElementNV(shares, logits, raised_one, top);
  largest = top;
  total = total * shrink + shares;
  scale_sums(shrink);
  return shares;
}

void normalize_sums() {
  Scores whole, factors;
  coopMatReduceNV(whole, total, gl_CooperativeMatrixReduceRowNV, sum_of);
  coopMatPerElementNV(factors, whole, normalizer_one, largest);
  scale_sums(factors);
}
#endif

#define MAKE_SCORES(n)                                     \
  walked##n##_open(own_batch, own_column, args.columns, 0); \
  scores##n = coopMatMulAdd(held##n, walked##n##_matrix(0), scores##n);
// The first result sums the second of what the port yields.
#define ADD_TO_SUMS(n) sums##n = coopMatMulAdd(Weights(weights##n), summed##n##_matrix(own_column), sums##n);

void add_tile() {
  Scores scores0 = Scores(0), scores1 = Scores(0), weights0, weights1;
  EACH_SCORE(MAKE_SCORES)
  coopMatPerElementNV(weights1, scores0, first_yielded, scores1);
  coopMatPerElementNV(weights0, scores0, second_yielded, scores1);
  [[dont_flatten]] if (is_on_an_edge(own_walk.first_row, own_column)) {
    coopMatPerElementNV(weights1, weights1, hide_first);
    if (SOFTMAX == 0) coopMatPerElementNV(weights0, weights0, hide_second);
  }
#if SAVES
  coopMatPerElementNV(weights0, weights0, save_one);
#endif
#if SOFTMAX
  weights1 = soften(weights1) * weights0;
#endif
  EACH_RESULT(ADD_TO_SUMS)
}

#define LOAD_HELD(n)                                                       \
  held##n##_open(own_walk.batch * args.repeats, own_walk.first_row, args.rows, 0); \
  held##n = held##n##_matrix(0);
#define CLEAR_SUMS(n) sums##n = Results(0);
#define OPEN_SUMMED(n) summed##n##_open(own_batch, 0, args.width##n, own_walk.begin);
#define STORE_SUMS(n) coopMatPerElementNV(sums##n, sums##n, store_sum##n);

void run(uint group) {
  own_walk = walk_of(group);
  EACH_SCORE(LOAD_HELD)
  EACH_RESULT(CLEAR_SUMS)
#if SOFTMAX
  largest = Scores(-INFINITY);
  total = Scores(0);
#endif
  for (uint repeat = 0; repeat < args.repeats; ++repeat) {
    own_batch = own_walk.batch * args.repeats + held_below(repeat, args.repeats);
    EACH_RESULT(OPEN_SUMMED)
    for (uint next = own_walk.begin; next < own_walk.end; next += TILE_COLUMNS) {
      own_column = held_below(next, args.columns);
      add_tile();
    }
  }
#if SOFTMAX
  normalize_sums();
#endif
  EACH_RESULT(STORE_SUMS)
}
