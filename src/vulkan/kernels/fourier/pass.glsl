// Joins transforms of `$_SPAN` points, `$_RADIX` at a time, in Stockham's order, which needs no sorting.
// Registers hold all the points between the reads and the writes.

#define $_IN_A_ROW (POINTS / $_RADIX)
#define $_TURNS ((ROWS * $_IN_A_ROW + THREADS - 1) / THREADS)

void $() {
  Point legs[$_TURNS][$_RADIX];
  UNROLLED(turn, $_TURNS) {
    uint item = held_below(turn * THREADS + gl_LocalInvocationID.x, ROWS * $_IN_A_ROW);
    uint row = item / $_IN_A_ROW, first = item % $_IN_A_ROW;
    UNROLLED(leg, $_RADIX) {
      Point point = POINT(row, first + leg * $_IN_A_ROW);
      if ($_SPAN > 1 && leg > 0) point = product(point, root(leg * (first % $_SPAN) * ($_IN_A_ROW / $_SPAN)));
      legs[turn][leg] = point;
    }
    butterfly(legs[turn]);
  }
  barrier();
  UNROLLED(turn, $_TURNS) {
    uint item = turn * THREADS + gl_LocalInvocationID.x;
    uint row = item / $_IN_A_ROW, first = item % $_IN_A_ROW, k = first % $_SPAN;
    if (row < ROWS) UNROLLED(leg, $_RADIX) POINT(row, (first - k) * $_RADIX + k + leg * $_SPAN) = legs[turn][leg];
  }
  barrier();
}
