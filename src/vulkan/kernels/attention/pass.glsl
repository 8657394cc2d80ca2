// What all forms of attention share: which rows a workgroup takes, and how scores become weights. See pass.h.

#define QUERIES (ROWS_ARE_KEYS ? args.columns : args.rows)
#define KEYS (ROWS_ARE_KEYS ? args.rows : args.columns)
#define HIDDEN (SOFTMAX != 0 ? -INFINITY : 0.0)
// With few registers, a thread's calls of the port are a loop, so that no compiler interleaves them.
#define WEIGHS_IN_TURN (FEW_REGISTERS && SCORES > 0)

// Each fetch is written both ways: a product ahead, or else just in time, which takes fewer registers.
#if PREFETCHES
#define EARLY(fetch) fetch
#define LATE(fetch)
#else
#define EARLY(fetch)
#define LATE(fetch) fetch
#endif

struct Walk { uint batch, feature_group, first_row, begin, end; };

// The groups of one batch run side by side, and so share its operands in the cache. Causal groups differ in
// length, so several batches go together, longest groups first, and the last to finish are short.
Walk walk_of(uint group) {
  uint groups_together = args.batches_together * args.row_groups * args.feature_groups;
  uint batches_before = group / groups_together * args.batches_together;
  uint together = min(args.batches_together, args.batches - batches_before);
  uint place = group % groups_together, order = place / together / args.feature_groups;
  Walk walk;
  walk.batch = args.first_batch + batches_before + place % together;
  walk.feature_group = place / together % args.feature_groups;
  walk.first_row = (ROWS_ARE_KEYS ? order : args.row_groups - 1 - order) * TILE_ROWS;
  walk.begin = CAUSAL && ROWS_ARE_KEYS ? walk.first_row : 0;
  walk.end = CAUSAL && !ROWS_ARE_KEYS ? min(walk.first_row + TILE_ROWS, args.columns) : args.columns;
  return walk;
}

// With few registers, it costs less to work out a tile's addresses again than to keep their common parts.
void start_afresh(uint turn, inout Walk walk, inout uint batch) {
  if (FEW_REGISTERS != 0) fresh_zero = turn & HIDDEN_ZERO;
  walk.first_row += fresh_zero;
  walk.feature_group += fresh_zero;
  batch += fresh_zero;
}

// What the port yields for one query and four keys.
mat2x4 weigh(uint batch, uint query, uint first_key, vec4 scores, vec4 gradients) {
  weight_Cursor line = plus(weight_axis0(batch), weight_axis1(min(query, QUERIES - 1)));
  weight_Given given[4];
  weight_Yields yielded[4];
  UNROLLED(i, 4) given[i] = weight_Given(scores[i], gradients[i]);
#if weight_WIDTH == 4
  yielded = weight_load4(plus(line, weight_axis2(min(first_key, KEYS - 1 & ~3u))), given);
#else
  UNROLLED(i, 4) yielded[i] = weight_load(plus(line, weight_axis2(min(first_key + i, KEYS - 1))), given[i]);
#endif
  mat2x4 both;
  UNROLLED(i, 4) {
    both[0][i] = yielded[i].value0;
    both[1][i] = yielded[i].value1;
  }
  return both;
}

// Only a tile on the diagonal or at an end has pairs to hide.
bool is_on_an_edge(uint first_row, uint first_column) {
  uint end_row = first_row + TILE_ROWS, end_column = first_column + TILE_COLUMNS;
  bool on_diagonal = ROWS_ARE_KEYS ? end_row > first_column + 1 : end_column > first_row + 1;
  return CAUSAL && on_diagonal || end_column > args.columns;
}

uint keys_seen_by(uint query) { return mix(0u, CAUSAL ? min(query + 1, KEYS) : KEYS, query < QUERIES); }

void hide_unseen(uint query, uint first_key, inout mat2x4 both) {
  bvec4 unseen = greaterThanEqual(first_key + uvec4(0, 1, 2, 3), uvec4(keys_seen_by(query)));
  both[0] = mix(both[0], vec4(HIDDEN), unseen);
  if (SOFTMAX == 0) both[1] = mix(both[1], vec4(0), unseen);
}

void save(uint batch, uint query, uint first_key, vec4 gradients) {
#if SAVES
  if (query >= QUERIES || first_key >= KEYS) return;
  saved_Cursor at = plus(plus(saved_axis0(batch), saved_axis1(query)), saved_axis2(first_key));
  saved_store4(at, float[4](gradients.x, gradients.y, gradients.z, gradients.w));
#endif
}

#if SOFTMAX
// The sums so far are rescaled whenever a query's largest logit grows (Milakov and Gimelshein, 2018).

vec4 raised(vec4 logits, vec4 shift) {
  precise vec4 x = logits - shift;
  return vec4(softmax_exp(x.x), softmax_exp(x.y), softmax_exp(x.z), softmax_exp(x.w));
}

// A query that has seen no key so far has nothing to subtract.
float shift_for(float largest) { return mix(largest, 0.0, largest == -INFINITY); }

// What a query's sums are multiplied by in the end. One that saw no key gives zeros.
float normalizer(float total) { return mix(quotient(1.0, total), 0.0, total == 0); }

void store_statistic(uint batch, uint query, float largest, float total) {
  statistic_Given terms = statistic_Given(mix(largest, 0.0, total == 0), mix(c_log(total), 0.0, total == 0));
  if (query < QUERIES) statistic_store(plus(statistic_axis0(batch), statistic_axis1(query)), terms);
}
#endif
