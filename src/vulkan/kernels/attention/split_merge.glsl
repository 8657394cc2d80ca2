// Each thread adds up four features of a row, over the slices that hold any keys.
void run(uint group) {
  uint place = group * THREADS + gl_LocalInvocationID.x;
  if (place >= args.batches * args.rows * QUADS) return;
  uint quad = place % QUADS, row = place / QUADS % args.rows, batch = held_below(place / QUADS / args.rows, args.batches);
  uint slices = (key_count() + SLICE - 1) / SLICE;

  float largest = -INFINITY;
  for (uint slice = 0; slice < slices; ++slice)
    largest = max(largest, saved_at(batch, row, held_below(slice, slices), QUADS).quad.x);
  precise float total = 0;
  precise vec4 sums = vec4(0);
  for (uint slice = 0; slice < slices; ++slice) {
    vec4 statistics = saved_at(batch, row, held_below(slice, slices), QUADS).quad;
    float factor = weight_of(statistics.x, largest);
    total = fma(statistics.y, factor, total);
    sums = fma(saved_at(batch, row, held_below(slice, slices), quad).quad, vec4(factor), sums);
  }
  finish(batch, row, quad, Part(largest, total, sums));
}
