// Turns each tile of scores into weights, and adds the weighted values to the result. With SOFTMAX, the
// sums so far are rescaled whenever a row's largest logit grows (Milakov and Gimelshein, 2018).

#if SOFTMAX
vec4 largest = vec4(-INFINITY);
// Of this thread's own columns.
vec4 total = vec4(0);

vec4 c_exp(vec4 x) { return vec4(c_exp(x.x), c_exp(x.y), c_exp(x.z), c_exp(x.w)); }

mat4 soften(mat4 logits, mat4 factors) {
  vec4 before = largest;
  largest = max(before, across_columns(max(max(logits[0], logits[1]), max(logits[2], logits[3])), false));
  // A row that is masked so far has nothing to subtract.
  vec4 shift = mix(largest, vec4(0), equal(largest, vec4(-INFINITY)));
  precise vec4 shrink = c_exp(before - shift);
  precise vec4 sum = total * shrink;
  precise mat4 weights;
  UNROLLED(j, 4) {
    UNROLLED(tile, FEATURE_TILES) results[tile][j] *= shrink;
    precise vec4 raised = c_exp(logits[j] - shift);
    sum += raised;
    weights[j] = raised * factors[j];
  }
  total = sum;
  return weights;
}
#endif

mat4 weights_of(uint batch, uint first_row, uint first_column) {
  mat4 first = scores0(batch, first_row, first_column);
#if SCORES == 2
  mat4 second = scores1(batch, first_row, first_column);
#define GIVEN(j, i) weight_Given(first[j][i], second[j][i])
#else
#define GIVEN(j, i) first[j][i]
#endif

  mat4 weights, factors;
  UNROLLED(j, 4) UNROLLED(i, 4) {
    uint row = min(first_row + ROW_PATCH * 4 + i, args.rows - 1), column = first_column + COLUMN_PATCH * 4 + j;
    weight_Cursor at = plus(plus(weight_axis0(batch), weight_axis1(row)), weight_axis2(min(column, args.columns - 1)));
    weight_Yields yielded = weight_load(at, GIVEN(j, i));
#if SOFTMAX
    weights[j][i] = mix(-INFINITY, yielded.value0, column < args.columns);
    factors[j][i] = yielded.value1;
#else
    weights[j][i] = mix(0.0, yielded, column < args.columns);
#endif
  }
#if SOFTMAX
  return soften(weights, factors);
#else
  return weights;
#endif
}

void store_results(uint batch, uint first_row, uint first_feature) {
  // The copy keeps `results` free of dynamic indices.
  mat4 finished[FEATURE_TILES];
  UNROLLED(tile, FEATURE_TILES) finished[tile] = results[tile];
#if SOFTMAX
  vec4 sums = across_columns(total, true);
#endif
  UNROLLED(i, 4) {
    uint row = first_row + ROW_PATCH * 4 + i;
    if (row >= args.rows) break;
    precise float scale = 1;
#if SOFTMAX
    // A row that is wholly masked gives zeros.
    scale = mix(quotient(1.0, sums[i]), 0.0, sums[i] == 0);
    statistic_Given terms = statistic_Given(mix(largest[i], 0.0, sums[i] == 0), mix(c_log(sums[i]), 0.0, sums[i] == 0));
    if (COLUMN_PATCH == 0 && first_feature == 0) statistic_store(plus(statistic_axis0(batch), statistic_axis1(row)), terms);
#endif
    result_Cursor line = plus(result_axis0(batch), result_axis1(row));
    EACH_STORED(tile, FEATURE_TILES) {
      uint feature = first_feature + tile * TILE + COLUMN_PATCH * 4;
      precise float values[4];
      UNROLLED(j, 4) values[j] = finished[tile][j][i] * scale;
#if result_WIDTH == 4
      if (feature < args.features) result_store4(plus(line, result_axis2(feature)), values);
#else
      UNROLLED(j, 4) if (feature + j < args.features) result_store(plus(line, result_axis2(feature + j)), values[j]);
#endif
    }
  }
}

void run(uint group) {
  uint batch = group % args.batches;
  uint first_feature = group / args.batches % args.feature_groups * FEATURE_TILES * TILE;
  // The longest rows start first, so that the last groups to finish are short ones.
  uint order = group / args.batches / args.feature_groups;
  uint first_row = (ZEROS_ABOVE ? args.row_groups - 1 - order : order) * TILE_ROWS;
  uint begin = ZEROS_BELOW ? first_row : 0;
  uint end = ZEROS_ABOVE ? min(first_row + TILE_ROWS, args.columns) : args.columns;

  UNROLLED(tile, FEATURE_TILES) results[tile] = mat4(0);
  for (uint repeat = 0; repeat < args.repeats; ++repeat) {
    uint operand_batch = batch * args.repeats + held_below(repeat, args.repeats);
    start_scores0(operand_batch, first_row);
#if SCORES == 2
    start_scores1(operand_batch, first_row);
#endif
    for (uint next = begin; next < end; next += TILE) {
      uint column = held_below(next, args.columns);
      add_values(weights_of(operand_batch, first_row, column), operand_batch, column, first_feature);
    }
  }
  store_results(batch, first_row, first_feature);
}
