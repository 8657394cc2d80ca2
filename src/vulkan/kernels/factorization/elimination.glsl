// The methods that take multiples of one column from others.

void cholesky() {
  for (uint step = 0; step < args.columns; ++step) {
    Real pivot = real(MATRIX(step, step));
    Real root = pivot > 0 ? square_root(pivot) : pivot;
    FOR_MEMBERS(row, step + 1, args.rows) MATRIX(row, step) = over(MATRIX(row, step), root);
    meet();
    if (MEMBER == 0) MATRIX(step, step) = number(root);
    FOR_COLUMNS(column, step + 1) {
      Number factor = -conj(MATRIX(column, step));
      FOR_ROWS(row, column) MATRIX(row, column) = plus_product(MATRIX(row, column), MATRIX(row, step), factor);
    }
    meet();
  }
}

// The first, from the diagonal down, with the column's largest element.
uint pivot_row(uint column) {
  Real most = largest_size(column);
  uint before_end = 0;
  FOR_MEMBERS(row, column, args.rows) {
    if (rough_size(MATRIX(row, column)) == most) before_end = max(before_end, args.rows - row);
  }
  before_end = uint(largest_among(TEAMS, Real(before_end)));
  return before_end == 0 ? column : args.rows - before_end;
}

// A column is always the same thread's.
void exchange_rows(uint row, uint other) {
  FOR_MEMBERS(column, 0, args.columns) {
    Number kept = MATRIX(row, column);
    MATRIX(row, column) = MATRIX(other, column);
    MATRIX(other, column) = kept;
  }
}

void lu(bool exchanges) {
  for (uint step = 0; step < args.beside_rows; ++step) {
    uint other = exchanges ? pivot_row(step) : step;
    if (MEMBER == 0) BESIDE(step, 0) = number(Real(other));
    exchange_rows(step, other);
    meet();
    Number pivot = MATRIX(step, step);
    if (rough_size(pivot) == 0) pivot = number(1);
    FOR_MEMBERS(row, step + 1, args.rows) MATRIX(row, step) = over(MATRIX(row, step), pivot);
    meet();
    FOR_COLUMNS(column, step + 1) {
      Number factor = -MATRIX(step, column);
      FOR_ROWS(row, step + 1) MATRIX(row, column) = plus_product(MATRIX(row, column), MATRIX(row, step), factor);
    }
    meet();
  }
}

void exchange() {
  for (uint step = 0; step < args.beside_rows; ++step) {
    Real name = real(BESIDE(step, 0));
    if (name >= 0 && name < Real(args.rows)) exchange_rows(step, uint(name));
  }
  meet();
}

void substitute() {
  for (uint step = 0; step < args.rows; ++step) {
    FOR_COLUMNS(column, 0) {
      Number factor = -over(MATRIX(step, column), BESIDE(step, step));
      FOR_ROWS(row, step + 1) MATRIX(row, column) = plus_product(MATRIX(row, column), BESIDE(row, step), factor);
    }
    meet();
  }
  FOR_COLUMNS(column, 0) FOR_ROWS(row, 0) MATRIX(row, column) = over(MATRIX(row, column), BESIDE(row, row));
  meet();
}

void square() {
  Real count = real(BESIDE(0, 0));
  for (uint turn = 0; turn < MOST_SQUARES && holds_anywhere(count > Real(turn)); ++turn) {
    FOR_COLUMNS(column, 0) FOR_ROWS(row, 0) {
      Number sum = number(0);
      for (uint k = 0; k < args.rows; ++k) sum = plus_product(sum, MATRIX(row, k), MATRIX(k, column));
      SECOND(row, column) = sum;
    }
    meet();
    if (count > Real(turn)) FOR_COLUMNS(column, 0) FOR_ROWS(row, 0) MATRIX(row, column) = SECOND(row, column);
    meet();
  }
}
