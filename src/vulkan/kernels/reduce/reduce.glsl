// A team of threads reduces one slice of a row. Ports: `x` loads, `row` stores, and `y`, if there is
// one, visits the slice again with what `row` yields.
//
// A row of several slices takes two dispatches: the first READS the elements and saves each slice's
// state, and the second FINISHES from those. If they are many, one between, which does neither, merges them.
//
// ALONG_ROWS, a team's threads are neighbours and each takes four columns at a time. Otherwise
// neighbours take neighbouring rows, ROWS each. Vector loads never change the order of the sum.

// A team's size is an argument, so that a new batch size rarely compiles anything.
#define TEAM_BITS (ALONE != 0 ? 0 : args.team_bits)
#define TEAM (1u << TEAM_BITS)
#define TEAMS (THREADS >> TEAM_BITS)
#define COLUMNS (ALONG_ROWS ? 4 : 1)

#if !READS || !FINISHES
layout(buffer_reference, buffer_reference_align = 8) buffer Partial { State state; };

Partial partial(uint64_t first, ROW row, uint slice) {
  return Partial(first + uint64_t(slice * args.rows + row) * STATE_BYTES);
}
#endif

#if !ALONE
shared State exchange[THREADS];

State combine_team(State state, uint member) {
  uint spacing = ALONG_ROWS ? 1 : TEAMS;
  uint thread = gl_LocalInvocationID.x;
  exchange[thread] = state;
  barrier();
  for (uint reach = TEAM / 2; reach > 0; reach /= 2) {
    if (member < reach) exchange[thread] = combine(exchange[thread], exchange[thread + reach * spacing]);
    barrier();
  }
  state = exchange[thread - member * spacing];
  barrier();
  return state;
}
#else
State combine_team(State state, uint member) { return state; }
#endif

COLUMN vector_column(COLUMN column) { return held_below(column, args.columns - COLUMNS + 1); }

#if READS
void read_slice(inout State states[ROWS], ROW row, COLUMN first, COLUMN end) {
  x_Cursor start = x_axis0(row);
  for (COLUMN column = first; column < end; column += TEAM * COLUMNS) {
#if x_WIDTH == 4
    x_Yields values[4] = x_load4(plus(start, x_axis1(vector_column(column))));
    UNROLLED(lane, 4) states[lane % ROWS] = combine(states[lane % ROWS], lift(values[lane]));
#else
    for (COLUMN next = column; next < min(column + COLUMNS, end); ++next) {
      states[0] = combine(states[0], lift(x_load(plus(start, x_axis1(held_below(next, args.columns))))));
    }
#endif
  }
}
#endif

#if FINISHES && REVISITS
void write_slice(y_Given given[4], ROW row, COLUMN first, COLUMN end) {
  y_Cursor start = y_axis0(row);
  for (COLUMN column = first; column < end; column += TEAM * COLUMNS) {
#if y_WIDTH == 4
    y_store4(plus(start, y_axis1(vector_column(column))), given);
#else
    for (COLUMN next = column; next < min(column + COLUMNS, end); ++next) {
      y_store(plus(start, y_axis1(held_below(next, args.columns))), given[0]);
    }
#endif
  }
}
#endif

void run(uint group) {
  uint thread = gl_LocalInvocationID.x;
  uint member = ALONG_ROWS ? thread & TEAM - 1 : thread >> findLSB(TEAMS);
  uint team = ALONG_ROWS ? thread >> TEAM_BITS : thread & TEAMS - 1;
  uint slice = group / args.groups_per_slice;
  ROW row = (ROW(group % args.groups_per_slice) * TEAMS + team) * ROWS;
  // Spare teams still have to reach the barriers.
  bool has_row = row < args.rows;
  COLUMN first = slice * args.slice_length + member * COLUMNS;
  COLUMN end = min((slice + 1) * args.slice_length, args.columns);

  State states[ROWS];
  UNROLLED(i, ROWS) states[i] = identity();
  if (has_row) {
#if READS
    read_slice(states, row, first, end);
#else
    for (uint taken = member; taken < args.taken_count; taken += TEAM) {
      UNROLLED(i, ROWS) states[i] = combine(states[i], partial(args.taken, row + i, taken).state);
    }
#endif
  }
  // NVK unrolls no loop that holds another, and would then keep the states in memory.
  states[0] = combine_team(states[0], member);
#if ROWS == 4
  states[1] = combine_team(states[1], member);
  states[2] = combine_team(states[2], member);
  states[3] = combine_team(states[3], member);
#endif
  if (!has_row) return;

#if !FINISHES
  if (member == 0) UNROLLED(i, ROWS) partial(args.saved, row + i, slice).state = states[i];
#else
#if REVISITS
  y_Given given[4];
  UNROLLED(i, ROWS) given[i] = row_load(row_axis0(row + i), row_Given(RESULTS(states[i])));
  UNROLLED(i, 4) given[i] = given[i % ROWS];
  write_slice(given, row, first, end);
#endif
  if (member != 0 || slice != 0) return;
#if row_WIDTH == 4
  row_Given results[4];
  UNROLLED(i, 4) results[i] = row_Given(RESULTS(states[i]));
  row_store4(row_axis0(row), results);
#else
  UNROLLED(i, ROWS) row_store(row_axis0(row + i), row_Given(RESULTS(states[i])));
#endif
#endif
}
