// Householder's reflections.

// Applies `1 - factor v v*` to the columns from `first` on. `v` is 1 at `step`, and below that it is the column
// that starts at cell `tail`.
void reflect_columns(uint first, uint tail, uint step, Number factor) {
  for (uint start = first; start < args.columns; start += SPREAD) {
    uint column = held_below(start + OWN_COLUMN, args.columns);
    bool is_own = start + OWN_COLUMN < args.columns;
    Number sum = SLICE == 0 && is_own ? MATRIX(step, column) : number(0);
    if (is_own) FOR_ROWS(row, step + 1) sum = plus_product(sum, conj(CELL(tail + row)), MATRIX(row, column));
    Number share = -times(factor, sum_among(SLICES, sum));
    if (is_own) {
      FOR_ROWS(row, step + 1) MATRIX(row, column) = plus_product(MATRIX(row, column), CELL(tail + row), share);
      if (SLICE == 0) MATRIX(step, column) = added(MATRIX(step, column), share);
    }
  }
  meet();
}

void householder() {
  for (uint step = 0; step < args.beside_rows; ++step) {
    // The squares of a column as it is could overflow, or vanish.
    Real most = largest_size(step);
    Real scale = most == 0 ? 1 : most;
    Number head = over(MATRIX(step, step), scale);
    Number squares = number(0);
    FOR_MEMBERS(row, step + 1, args.rows) {
      Number scaled = over(MATRIX(row, step), scale);
      squares = plus_product(squares, conj(scaled), scaled);
      MATRIX(row, step) = scaled;
    }
    Real tail = real(sum_among(MEMBERS, squares));
    bool is_done = tail == 0 && imaginary(head) == 0;
    Real image = copy_sign(square_root(real(plus_product(number(tail), conj(head), head))), -real(head));
    Number gap = is_done ? number(1) : added(head, number(-image));
    Number factor = is_done ? number(0) : over(gap, -image);
    FOR_MEMBERS(row, step + 1, args.rows) MATRIX(row, step) = over(MATRIX(row, step), gap);
    meet();
    if (MEMBER == 0) BESIDE(step, 0) = factor;
    if (MEMBER == 0 && !is_done) MATRIX(step, step) = times(number(image), scale);
    reflect_columns(step + 1, step * args.pitch, step, conj(factor));
  }
}

void reflect_all(bool backwards) {
  for (uint turn = 0; turn < args.beside_columns; ++turn) {
    uint step = backwards ? args.beside_columns - 1 - turn : turn;
    reflect_columns(0, args.beside + step * args.pitch, step, BESIDE(step, step));
  }
}
