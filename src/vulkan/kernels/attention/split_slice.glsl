// A workgroup takes a slice of the keys, for ROWS queries. Each thread scores one key. Then each takes four
// features, and one key in LANES.

#define FOLDS 16

shared vec4 queries[ROWS][query_QUADS];
shared float weights[ROWS][SLICE];
shared float maxima[ROWS][FOLDS];
shared vec4 lane_sums[LANES][QUADS];
shared float lane_totals[LANES];

float[ROWS] logits_of(uint batch, uint first_row, uint key) {
  precise vec4 products[ROWS];
  UNROLLED(row, ROWS) products[row] = vec4(0);
  // Several loads are issued before the first is needed.
  [[dont_unroll]] for (uint first = 0; first < key_QUADS; first += 4) {
    vec4 loaded[4];
    UNROLLED(i, 4) loaded[i] = key_quad(batch, key, first + i);
    UNROLLED(i, 4) {
      if (key_QUADS % 4 != 0 && first + i >= key_QUADS) continue;
      uint quad = held_below(first + i, key_QUADS);
      UNROLLED(row, ROWS) products[row] = fma(queries[row][quad], loaded[i], products[row]);
    }
  }
  float logits[ROWS];
  UNROLLED(row, ROWS) {
    precise float score = (products[row].x + products[row].y) + (products[row].z + products[row].w);
    weight_Cursor line = plus(weight_axis0(batch), weight_axis1(min(first_row + row, args.rows - 1)));
    logits[row] = weight_load(plus(line, weight_axis2(key)), score);
  }
  return logits;
}

float largest_of(uint row) {
  float largest = -INFINITY;
  UNROLLED(fold, FOLDS) largest = max(largest, maxima[row][fold]);
  return largest;
}

// A NaN that the maximum loses still shows in the total.
void soften(uint thread, uint count, float logits[ROWS]) {
  UNROLLED(row, ROWS) weights[row][thread] = logits[row];
  barrier();
  if (thread < ROWS * FOLDS) {
    float largest = -INFINITY;
    UNROLLED(i, SLICE / FOLDS) largest = max(largest, weights[thread / FOLDS][i * FOLDS + thread % FOLDS]);
    maxima[thread / FOLDS][thread % FOLDS] = largest;
  }
  barrier();
  if (thread < count) UNROLLED(row, ROWS) weights[row][thread] = weight_of(logits[row], largest_of(row));
  barrier();
}

// Lane number `row` ends up with that row's part.
Part weigh_values(uint batch, uint first_key, uint count, uint lane, uint quad) {
  precise vec4 sums[ROWS];
  precise float totals[ROWS];
  UNROLLED(row, ROWS) sums[row] = vec4(totals[row] = 0);
  [[dont_unroll]] for (uint first = lane < LANES ? lane : count; first < count; first += 4 * LANES) {
    vec4 loaded[4];
    UNROLLED(i, 4) loaded[i] = value_quad(batch, first_key + held_below(first + i * LANES, count), quad);
    UNROLLED(i, 4) {
      if (first + i * LANES >= count) continue;
      UNROLLED(row, ROWS) {
        float weight = weights[row][held_below(first + i * LANES, count)];
        sums[row] = fma(vec4(weight), loaded[i], sums[row]);
        totals[row] += weight;
      }
    }
  }
  precise vec4 own_sums = vec4(0);
  precise float own_total = 0;
  [[dont_unroll]] for (uint row = 0; row < ROWS; ++row) {
    // Not every compiler unrolls a loop with barriers, and an index would then put the arrays in memory.
    vec4 row_sums = sums[0];
    float row_total = totals[0];
    UNROLLED(other, ROWS) {
      row_sums = mix(row_sums, sums[other], bvec4(other == row));
      row_total = mix(row_total, totals[other], other == row);
    }
    if (lane < LANES) lane_sums[lane][quad] = row_sums;
    if (lane < LANES && quad == 0) lane_totals[lane] = row_total;
    barrier();
    [[dont_unroll]] for (uint other = lane == row ? 0 : LANES; other < LANES; ++other) {
      own_sums += lane_sums[held_below(other, LANES)][quad];
      own_total += lane_totals[held_below(other, LANES)];
    }
    barrier();
  }
  return Part(largest_of(held_below(lane, ROWS)), own_total, own_sums);
}

Part attend_to_slice(uint batch, uint first_row, uint first_key) {
  uint thread = gl_LocalInvocationID.x;
  uint count = min(key_count() - first_key, SLICE);
  float logits[ROWS];
  UNROLLED(row, ROWS) logits[row] = -INFINITY;
  if (thread < count) logits = logits_of(batch, first_row, first_key + held_below(thread, count));
  soften(thread, count, logits);
  return weigh_values(batch, first_key, count, thread / QUADS, thread % QUADS);
}

Part joined(Part first, Part second) {
  float largest = max(first.largest, second.largest);
  float earlier = weight_of(first.largest, largest), later = weight_of(second.largest, largest);
  precise float total = fma(first.total, earlier, second.total * later);
  precise vec4 sums = fma(first.sums, vec4(earlier), second.sums * later);
  return Part(largest, total, sums);
}

void run(uint group) {
  uint thread = gl_LocalInvocationID.x;
  uint first_row = group % args.row_groups * ROWS;
  uint batch = group / args.row_groups % args.batches;
  uint slice = group / args.row_groups / args.batches;
  uint first_key = slice * SLICE;
  if (first_key >= key_count()) return;

  [[dont_unroll]] for (uint place = thread; place < ROWS * query_QUADS; place += THREADS) {
    uint row = held_below(place / query_QUADS, ROWS), quad = place % query_QUADS;
    queries[row][quad] = query_quad(batch, min(first_row + row, args.rows - 1), quad);
  }
  barrier();
#if WALKS
  Part part = Part(-INFINITY, 0, vec4(0));
  [[dont_unroll]] for (; first_key < key_count(); first_key += SLICE)
    part = joined(part, attend_to_slice(batch, first_row, held_below(first_key, key_count())));
#else
  Part part = attend_to_slice(batch, first_row, first_key);
#endif

  uint lane = thread / QUADS, quad = thread % QUADS;
  uint row = held_below(first_row + lane, args.rows);
  if (lane >= ROWS || row != first_row + lane) return;
#if FINISHES
  finish(batch, row, quad, part);
#else
  saved_at(batch, row, slice, quad).quad = part.sums;
  if (quad == 0) saved_at(batch, row, slice, QUADS).quad = vec4(part.largest, part.total, 0, 0);
#endif
}
