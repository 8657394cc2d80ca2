// A workgroup transforms ROWS rows in shared memory. Ports: `x` loads, and `y` stores.

#define EACH_ITEM(item, count) \
  [[dont_unroll]] for (uint item = gl_LocalInvocationID.x; item < (count); item += THREADS)

// The row and the point of an item, so that neighbouring threads touch neighbouring memory.
uvec2 place_of(uint item, uint points_in_a_row, bool along_rows) {
  uint held = held_below(item, ROWS * points_in_a_row);
  return along_rows ? uvec2(held / points_in_a_row, held % points_in_a_row) : uvec2(held % ROWS, held / ROWS);
}

void load_rows(uint first_row) {
  EACH_ITEM(item, ROWS * (POINTS + TO_REAL)) {
    uvec2 place = place_of(item, POINTS + TO_REAL, x_ALONG_ROWS != 0);
    if (first_row + place.x >= args.rows) continue;
    x_Cursor row = x_axis0(held_below(first_row + place.x, args.rows));
#if FROM_REAL
    Real even = x_load(plus(row, x_axis1(2 * place.y)));
    POINT(place.x, place.y) = Point(even, x_load(plus(row, x_axis1(2 * place.y + 1))));
#else
    x_Yields parts = x_load(plus(row, x_axis1(place.y)));
    POINT(place.x, place.y) = Point(parts.value0, parts.value1);
#endif
  }
}

void store_rows(uint first_row) {
  EACH_ITEM(item, ROWS * (POINTS + FROM_REAL)) {
    uvec2 place = place_of(item, POINTS + FROM_REAL, y_ALONG_ROWS != 0);
    if (first_row + place.x >= args.rows) continue;
    y_Cursor row = y_axis0(held_below(first_row + place.x, args.rows));
    Point point = POINT(place.x, place.y);
#if TO_REAL
    y_store(plus(row, y_axis1(2 * place.y)), point.x);
    y_store(plus(row, y_axis1(2 * place.y + 1)), point.y);
#else
    y_store(plus(row, y_axis1(place.y)), y_Given(point.x, point.y));
#endif
  }
}

// Turns the transform of pairs of real numbers into half of the numbers' own, or the other way round. A point
// and its mirror image's conjugate sum to the even numbers' transform, and differ by the odd ones'.
void mix_mirrored(bool separates) {
  EACH_ITEM(item, ROWS * (POINTS / 2 + 1)) {
    uvec2 place = place_of(item, POINTS / 2 + 1, true);
    uint row = place.x, k = place.y;
    Point a = POINT(row, k), b = conjugate(POINT(row, POINTS - k));
    if (k == 0) {
      Real other = separates ? a.y : b.x;
      precise Real total = a.x + other, gap = a.x - other;
      POINT(row, 0) = Point(total, separates ? 0 : gap);
      POINT(row, POINTS) = Point(gap, 0);
    } else {
      Point even = scaled(sum(a, b), separates ? 0.5 : 1);
      Point odd = product(difference(a, b), scaled(times_i(root_of_unity(k, 2 * POINTS)), separates ? -0.5 : 1));
      POINT(row, k) = sum(even, odd);
      POINT(row, POINTS - k) = difference(conjugate(even), conjugate(odd));
    }
  }
  barrier();
}

void run(uint group) {
  EACH_ITEM(power, POINTS / 2 + 1) first_roots[power] = root_of_unity(power, POINTS);
  load_rows(group * ROWS);
  barrier();
#if TO_REAL
  mix_mirrored(false);
#endif
  PASSES
#if FROM_REAL
  mix_mirrored(true);
#endif
  store_rows(group * ROWS);
}
