// A workgroup's walk, on matrix units. Early, each operand is fetched a product before it is published.

#define KEEP_HELD(n) held##n##_start(first_batch, walk.first_row, args.rows); held##n##_fetch(0); held##n##_publish(0); keep(n);
#define FETCH_WALKED(n) walked##n##_start(batch, next, args.columns); walked##n##_fetch(0);
#define PUBLISH_WALKED(n) walked##n##_publish(n * BLOCK_WORDS);
#define START_SUMMED(n) summed##n##_start(batch, 0, args.width##n);
#define FETCH_SUMMED(n) summed##n##_fetch(column);
#define PUBLISH_SUMMED(n) summed##n##_publish(n * HAS_RESULT0 * BLOCK_WORDS);

void walk_along(Walk walk, uint batch) {
  uint next = walk.begin;
  EARLY(EACH_SCORE(FETCH_WALKED) EACH_RESULT(START_SUMMED))
  while (next < walk.end) {
    uint column = held_below(next, args.columns);
    start_afresh(column, walk, batch);
    LATE(EACH_SCORE(FETCH_WALKED))
    next += TILE_COLUMNS;
    EACH_SCORE(PUBLISH_WALKED)
    EARLY(EACH_RESULT(FETCH_SUMMED))
#if SCORES > 0
    barrier();
    make_scores();
    barrier();
#endif
    make_weights(walk, batch, column);
    LATE(EACH_RESULT(START_SUMMED) EACH_RESULT(FETCH_SUMMED))
    EACH_RESULT(PUBLISH_SUMMED)
    EARLY(EACH_SCORE(FETCH_WALKED))
    barrier();
    if (SOFTMAX != 0) scale_sums();
    add_to_sums();
    barrier();
  }
}

void run(uint group) {
  Walk walk = walk_of(group);
  uint first_batch = walk.batch * args.repeats;
  // Only keys and values have repeats, which are all alike.
  EACH_SCORE(KEEP_HELD)
  UNROLLED(j, OWN_SUMS) sums[j] = sums_of(0.0);
  for (uint repeat = 0; repeat < args.repeats; ++repeat) walk_along(walk, first_batch + held_below(repeat, args.repeats));
#if SOFTMAX
  normalize_sums(walk);
#endif
  store_results(walk);
}
