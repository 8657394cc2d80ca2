// A team of threads works on one matrix, in shared memory if that has room, and otherwise in a buffer. Its
// members spread over the columns, and those that are left over share each column's rows in slices.
// Every thread of the group reaches every barrier.

#define TEAMS (1u << args.teams_bits)
#define OWN_TEAM (gl_LocalInvocationID.x & TEAMS - 1)
#define MEMBERS (THREADS >> args.teams_bits)
#define MEMBER (gl_LocalInvocationID.x >> args.teams_bits)
#define SLICES (1u << args.slices_bits)
#define SLICE (MEMBER & SLICES - 1)
#define SPREAD (MEMBERS >> args.slices_bits)
#define OWN_COLUMN (MEMBER >> args.slices_bits)

// For work on one column, and then on many.
#define FOR_MEMBERS(i, first, end) for (uint i = (first) + MEMBER; i < (end); i += MEMBERS)
#define FOR_COLUMNS(column, first) for (uint column = (first) + OWN_COLUMN; column < args.columns; column += SPREAD)
#define FOR_ROWS(row, first) for (uint row = (first) + SLICE; row < args.rows; row += SLICES)

#if SHARED_CELLS
shared Number cells[SHARED_CELLS];
#define CELL(index) cells[(index) << args.teams_bits | OWN_TEAM]
void meet() { barrier(); }
#else
layout(buffer_reference, buffer_reference_align = NUMBER_BYTES) coherent buffer Cell { Number value; };
uint64_t own_room;
// The software driver loads from an address that all lanes share, even after their loop has ended.
#define CELL(index) Cell(own_room + uint64_t(held_below(index, args.cells)) * NUMBER_BYTES).value
void meet() {
  memoryBarrierBuffer();
  barrier();
}
#endif

#define MATRIX(row, column) CELL((column) * args.pitch + (row))
#define BESIDE(row, column) CELL(args.beside + (column) * args.pitch + (row))
#define SECOND(row, column) CELL(args.second + (column) * args.pitch + (row))

shared Number passed[THREADS];

Number from_partner(Number own, uint distance) {
  passed[gl_LocalInvocationID.x] = own;
  barrier();
  Number other = passed[gl_LocalInvocationID.x ^ distance];
  barrier();
  return other;
}

// Over each run of `members`.
Number sum_among(uint members, Number sum) {
  for (uint distance = members * TEAMS / 2; distance >= TEAMS; distance /= 2) sum = added(sum, from_partner(sum, distance));
  return sum;
}

// Over the threads that are a multiple of `spacing` away.
Real largest_among(uint spacing, Real most) {
  for (uint distance = THREADS / 2; distance >= spacing; distance /= 2) most = max(most, real(from_partner(number(most), distance)));
  return most;
}

bool holds_anywhere(bool condition) { return largest_among(1, condition ? 1 : 0) > 0; }

// Of the column's elements from the diagonal down. It passes over NaN.
Real largest_size(uint column) {
  Real most = 0;
  FOR_MEMBERS(row, column, args.rows) {
    Real size = rough_size(MATRIX(row, column));
    most = size > most ? size : most;
  }
  return largest_among(TEAMS, most);
}
