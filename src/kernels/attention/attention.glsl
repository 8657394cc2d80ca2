// Turns each square of scores into weights, and adds the weighted values to the result. With SOFTMAX, the
// sums so far are rescaled whenever a row's largest logit grows (Milakov and Gimelshein, 2018).

shared vec4 weight_block[TILE * PITCH];
mat4 results[FEATURE_TILES];

#if SOFTMAX
vec4 largest = vec4(-INFINITY);
// Of this thread's own columns.
vec4 total = vec4(0);

// Over all the threads that share this one's rows.
vec4 across_columns(vec4 own, bool adds) {
  left0_block[ROW_PATCH * PITCH + COLUMN_PATCH] = own;
  barrier();
  precise vec4 all = left0_block[ROW_PATCH * PITCH];
  UNROLLED(other, SIDE - 1) {
    vec4 theirs = left0_block[ROW_PATCH * PITCH + other + 1];
    all = adds ? all + theirs : max(all, theirs);
  }
  return all;
}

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

void add_values(mat4 weights, uint batch, uint first_column, uint first_feature) {
  UNROLLED(j, 4) weight_block[(COLUMN_PATCH * 4 + j) * PITCH + ROW_PATCH] = weights[j];
  uint depth = min(TILE, args.columns - first_column);
  UNROLLED(tile, FEATURE_TILES) {
    value_start(batch, first_feature + tile * TILE, args.features);
    value_fetch(first_column);
    for (uint k = 0; k < depth; k += TILE_K) {
      value_publish(first_column + k, 0);
      barrier();
      value_fetch(first_column + k + TILE_K);
      uint first = held_below(k, TILE - TILE_K + 1) * PITCH + ROW_PATCH;
      UNROLLED(step, TILE_K) {
        add_outer_product(results[tile], weight_block[first + step * PITCH], value_block[step * PITCH + COLUMN_PATCH]);
      }
      barrier();
    }
  }
}

void store_results(uint batch, uint first_row, uint first_feature) {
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
    precise float log_sum_exp = mix(largest[i] + c_log(sums[i]), 0.0, sums[i] == 0);
    if (COLUMN_PATCH == 0 && first_feature == 0) statistic_store(plus(statistic_axis0(batch), statistic_axis1(row)), log_sum_exp);
#endif
    result_Cursor line = plus(result_axis0(batch), result_axis1(row));
    UNROLLED(tile, FEATURE_TILES) {
      uint feature = first_feature + tile * TILE + COLUMN_PATCH * 4;
      precise float values[4];
      UNROLLED(j, 4) values[j] = results[tile][j][i] * scale;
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
  uint first_row = (ZEROS_ABOVE ? args.row_groups - 1 - order : order) * TILE;
  uint begin = ZEROS_BELOW ? first_row : 0;
  uint end = ZEROS_ABOVE ? min(first_row + TILE, args.columns) : args.columns;

  UNROLLED(tile, FEATURE_TILES) results[tile] = mat4(0);
  for (uint repeat = 0; repeat < args.repeats; ++repeat) {
    uint operand_batch = batch * args.repeats + held_below(repeat, args.repeats);
    for (uint column = begin; column < end; column += TILE) {
      add_values(weights_of(operand_batch, first_row, column), operand_batch, column, first_feature);
    }
  }
  store_results(batch, first_row, first_feature);
}
