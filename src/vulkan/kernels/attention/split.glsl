// What both dispatches of attention for a few queries share. A row's features go four at a time, in QUADS.

// One row's softmax over some of the keys: the largest logit, the sum of the weights, and four weighted sums.
struct Part { float largest, total; vec4 sums; };

uint key_count() { return uint(length_load(length_axis0(0u))); }

// A row that is masked throughout has nothing to subtract.
float weight_of(float logit, float largest) {
  precise float gap = logit - mix(largest, 0.0, largest == -INFINITY);
  return c_exp(gap);
}

#if !READS || !FINISHES
// Each slice of each row saves its sums, and then its two statistics.
layout(buffer_reference, buffer_reference_align = 16) buffer Saved { vec4 quad; };

Saved saved_at(uint batch, uint row, uint slice, uint quad) {
  return Saved(args.saved + uint64_t(((batch * args.rows + row) * args.slices + slice) * (QUADS + 1) + quad) * 16);
}
#endif

#if FINISHES
void finish(uint batch, uint row, uint quad, Part part) {
  bool is_masked = part.total == 0;
  precise vec4 results = part.sums * mix(quotient(1.0, part.total), 0.0, is_masked);
  store_result(batch, row, quad * 4, results);
  statistic_Given terms = statistic_Given(mix(part.largest, 0.0, is_masked), mix(c_log(part.total), 0.0, is_masked));
  if (quad == 0) statistic_store(plus(statistic_axis0(batch), statistic_axis1(row)), terms);
}
#endif
