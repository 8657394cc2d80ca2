// The transform of `$` points. Opposite ones share their cosines and their sines, which halves the products.
void butterfly(inout Point v[$]) {
  const Point roots[$] = ROOTS_$;
  Point first = v[0], sums[$ / 2], differences[$ / 2];
  UNROLLED(j, $ / 2) {
    sums[j] = sum(v[j + 1], v[$ - 1 - j]);
    differences[j] = difference(v[j + 1], v[$ - 1 - j]);
    v[0] = sum(v[0], sums[j]);
  }
  UNROLLED(k, $ / 2) {
    Point cosines = first, sines = Point(0);
    UNROLLED(j, $ / 2) {
      cosines = sum(cosines, scaled(sums[j], roots[(j + 1) * (k + 1) % $].x));
      sines = sum(sines, scaled(differences[j], roots[(j + 1) * (k + 1) % $].y));
    }
    v[k + 1] = sum(cosines, times_i(sines));
    v[$ - 1 - k] = difference(cosines, times_i(sines));
  }
}
