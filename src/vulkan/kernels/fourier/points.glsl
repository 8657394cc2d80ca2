// A workgroup's rows of complex points, their arithmetic, and the transforms of 2, 4 and 8 of them.

shared Point points[ROWS * PITCH];
// The rest are their conjugates.
shared Point first_roots[POINTS / 2 + 1];

#define POINT(row, number) points[(row) * PITCH + (number) + (number) / 16]

Point sum(Point a, Point b) {
  precise Point result = a + b;
  return result;
}
Point difference(Point a, Point b) {
  precise Point result = a - b;
  return result;
}
Point scaled(Point a, Real factor) {
  precise Point result = a * factor;
  return result;
}
Point times_i(Point a) { return Point(-a.y, a.x); }
Point conjugate(Point a) { return Point(a.x, -a.y); }
Point product(Point a, Point b) { return sum(scaled(a, b.x), scaled(times_i(a), b.y)); }

// exp(-2πi power / order). Whole quarters of a turn are taken off in integers, so that they are exact.
Point root_of_unity(uint power, uint order) {
  uint quarters = (8 * power + order) / (2 * order);
  precise Real angle = Real(int(4 * power - quarters * order)) * (HALF_PI / Real(order));
  return Point(small_sine(angle, quarters + 1), small_sine(angle, quarters + 2));
}

Point root(uint power) {
  Point listed = first_roots[min(power, POINTS - power)];
  return 2 * power > POINTS ? conjugate(listed) : listed;
}

void butterfly(inout Point v[2]) { v = Point[](sum(v[0], v[1]), difference(v[0], v[1])); }

void butterfly(inout Point v[4]) {
  Point even[2] = Point[](v[0], v[2]), odd[2] = Point[](v[1], v[3]);
  butterfly(even);
  butterfly(odd);
  odd[1] = -times_i(odd[1]);
  v = Point[](sum(even[0], odd[0]), sum(even[1], odd[1]), difference(even[0], odd[0]), difference(even[1], odd[1]));
}

void butterfly(inout Point v[8]) {
  Point even[4] = Point[](v[0], v[2], v[4], v[6]), odd[4] = Point[](v[1], v[3], v[5], v[7]);
  butterfly(even);
  butterfly(odd);
  odd[1] = scaled(difference(odd[1], times_i(odd[1])), SQRT_HALF);
  odd[2] = -times_i(odd[2]);
  odd[3] = scaled(sum(odd[3], times_i(odd[3])), -SQRT_HALF);
  UNROLLED(k, 4) {
    v[k] = sum(even[k], odd[k]);
    v[k + 4] = difference(even[k], odd[k]);
  }
}
