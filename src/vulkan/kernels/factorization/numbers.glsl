// A Number is a Real, or the two parts of a complex one.

#if COMPLEX

Number number(Real x) { return Number(x, 0); }
Real real(Number z) { return z.x; }
Real imaginary(Number z) { return z.y; }
Number conj(Number z) { return Number(z.x, -z.y); }

Number plus_product(Number sum, Number a, Number b) {
  precise Real x = fma(-a.y, b.y, fma(a.x, b.x, sum.x));
  precise Real y = fma(a.x, b.y, fma(a.y, b.x, sum.y));
  return Number(x, y);
}
Number over(Number z, Real divisor) { return Number(quotient(z.x, divisor), quotient(z.y, divisor)); }

#else

Number number(Real x) { return x; }
Real real(Number z) { return z; }
Real imaginary(Number z) { return 0; }
Number conj(Number z) { return z; }

Number plus_product(Number sum, Number a, Number b) {
  precise Number result = fma(a, b, sum);
  return result;
}
Number over(Number z, Real divisor) { return quotient(z, divisor); }

#endif

Number added(Number a, Number b) {
  precise Number sum = a + b;
  return sum;
}
Number times(Number z, Real factor) {
  precise Number product = z * factor;
  return product;
}
Real squared_size(Number z) { return real(plus_product(number(0), conj(z), z)); }
// The sum of the parts' sizes, by which LAPACK chooses pivots.
Real rough_size(Number z) { return abs(real(z)) + abs(imaginary(z)); }

#if COMPLEX
Number times(Number a, Number b) { return plus_product(number(0), a, b); }
Number over(Number z, Number divisor) {
  // The divisor's own square could overflow.
  Real size = rough_size(divisor);
  Number unit = over(divisor, size);
  return times(over(z, size), over(conj(unit), squared_size(unit)));
}
#endif
