// Jacobi's methods. A column's products are taken with the same column of the matrix itself, or for a Hermitian
// one with that of the rotations so far.

// It keeps its cosine's distance from 1, which a small angle's cosine would round away.
struct Rotation {
  Number sine;
  Real versine;
};

// The smaller one that diagonalises [[upper, cross], [cross*, lower]].
Rotation rotation_of(Real upper, Real lower, Number cross) {
  precise Real gap = (lower - upper) * 0.5;
  precise Real reach = gap + copy_sign(square_root(fma(gap, gap, squared_size(cross))), gap);
  Number tangent = over(cross, reach);
  precise Real secant = square_root(squared_size(tangent) + 1);
  precise Real versine = quotient(squared_size(tangent), fma(secant, secant, secant));
  return Rotation(over(tangent, secant), versine);
}

// The columns start at these cells.
void rotate(Rotation rotation, uint first, uint second) {
  FOR_ROWS(row, 0) {
    Number x = CELL(first + row);
    Number y = CELL(second + row);
    CELL(first + row) = added(x, -plus_product(times(x, rotation.versine), y, conj(rotation.sine)));
    CELL(second + row) = added(y, -plus_product(times(y, rotation.versine), x, -rotation.sine));
  }
}

Number column_product(uint first, uint second, bool is_own) {
  Number sum = number(0);
  if (is_own) FOR_ROWS(row, 0) sum = plus_product(sum, conj(CELL(first + row)), CELL(second + row));
  return sum_among(SLICES, sum);
}

// Says whether the columns that start at cells `p` and `q` still needed it.
bool rotate_pair(bool is_hermitian, uint p, uint q, bool is_own) {
  uint left = is_hermitian ? args.second : 0;
  Real upper = real(column_product(left + p, p, is_own));
  Real lower = real(column_product(left + q, q, is_own));
  Number cross = column_product(left + p, q, is_own);
  if (is_hermitian) cross = times(added(cross, conj(column_product(left + q, p, is_own))), Real(0.5));

  // What is left once `cross` is this small is the rounding of the sums, or of the largest element.
  precise Real size = is_hermitian ? fma(upper, upper, lower * lower) : upper * lower;
  Real noise = is_hermitian ? ROUNDING * 0.00390625 : ROUNDING * ROUNDING * 0.00390625;
  precise Real least = fma(size, ROUNDING * ROUNDING, noise * noise);
  if (!(squared_size(cross) > least)) return false;
  Rotation rotation = rotation_of(upper, lower, cross);
  rotate(rotation, p, q);
  if (HAS_SECOND) rotate(rotation, args.second + p, args.second + q);
  return true;
}

void jacobi(bool is_hermitian) {
  if (HAS_SECOND) FOR_COLUMNS(column, 0) FOR_ROWS(row, 0) SECOND(row, column) = number(row == column ? 1 : 0);
  meet();
  // A tournament: one column stays, or a bye does, and the others move round a ring.
  uint ring = args.columns - 1 | 1;
  uint pairs = (ring + 1) / 2;
  bool has_rotated = true;
  for (uint sweep = 0; sweep < MOST_SWEEPS && holds_anywhere(has_rotated); ++sweep) {
    has_rotated = false;
    for (uint turn = 0; turn < ring; ++turn) {
      for (uint start = 0; start < pairs; start += SPREAD) {
        uint pair = held_below(start + OWN_COLUMN, pairs);
        uint p = (turn + pair) % ring;
        uint q = pair == 0 ? ring : (turn + ring - pair) % ring;
        bool is_own = start + OWN_COLUMN < pairs && q < args.columns;
        if (rotate_pair(is_hermitian, p * args.pitch, q * args.pitch, is_own)) has_rotated = true;
      }
      meet();
    }
  }
  for (uint start = 0; start < args.columns; start += SPREAD) {
    uint column = start + OWN_COLUMN;
    uint own = column * args.pitch;
    Number value = column_product(is_hermitian ? args.second + own : own, own, column < args.columns);
    if (SLICE == 0 && column < args.columns) BESIDE(column, 0) = value;
  }
  meet();
}
