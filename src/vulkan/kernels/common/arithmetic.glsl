// The functions that work on the bits of a `$`.

const $_Bits $_SIGN = ~(~$_Bits(0) >> 1);

$ copy_sign($ magnitude, $ sign) { return $_from_bits($_to_bits(magnitude) ^ $_to_bits(sign) & $_SIGN); }

$ $_power_of_two(int exponent) { return $_from_bits($_Bits(exponent + $_BIAS) << $_PLACES); }

// For exponents up to twice those of the type.
$ times_power_of_two($ x, int exponent) {
  int first = exponent >> 1;
  precise $ result = x * $_power_of_two(first) * $_power_of_two(exponent - first);
  return result;
}

// Exact, as long division of the significands.
$ c_fmod($ x, $ y) {
  if (!(abs(x) < INFINITY) || !(abs(y) > 0)) return NAN;
  if (abs(x) < abs(y)) return x;
  const int step = 63 - $_PLACES;
  u64vec2 bits = u64vec2($_to_bits(abs(x)), $_to_bits(abs(y)));
  ivec2 exponents = max(ivec2(bits >> $_PLACES), 1);
  u64vec2 significands = bits - (u64vec2(exponents - 1) << $_PLACES);
  uint64_t remainder = significands.x % significands.y;
  for (int left = exponents.x - exponents.y; left > 0; left -= step) {
    remainder = (remainder << min(left, step)) % significands.y;
  }
  return copy_sign(times_power_of_two($($_Bits(remainder)), exponents.y - $_BIAS - $_PLACES), x);
}

#if DIVIDES_EXACTLY

$ quotient($ a, $ b) {
  precise $ result = a / b;
  return result;
}
$ square_root($ x) { return sqrt(x); }

#else

// A GPU's quotients and roots are a few steps off, so that 41 / 41 is less than 1, and a large divisor's
// reciprocal is zero. Newton's step would need an `fma` that is fused, which Vulkan does not promise. So these
// estimate an integer significand, and round it by its remainder. That is small, so its low bits are all of it.

// A magnitude is significand × 2^(exponent - $_PLACES), unless it is zero, infinity or NaN.
struct $_Parts { $_Bits significand; int exponent; bool is_ordinary; };

$_Parts parts_of($ x) {
  const $_Bits leading = $_Bits(1) << $_PLACES;
  // By its bits, because a driver may take a subnormal for zero.
  $_Bits given = $_to_bits(x) & ~$_SIGN;
  bool subnormal = given < leading;
  $_Bits bits = mix(given, $_to_bits($(given)), subnormal);
  int field = int(bits >> $_PLACES);
  int exponent = field - (subnormal ? 2 * $_BIAS + $_PLACES - 1 : $_BIAS);
  return $_Parts(bits & leading - 1 | leading, exponent, uint(field - 1) < 2 * $_BIAS);
}

$_Bits floor_of_product($_Bits remainder, $ factor) { return $_Bits($_Signed(floor($($_Signed(remainder)) * factor))); }

$ quotient($ a, $ b) {
  $_Parts top = parts_of(a), bottom = parts_of(b);
  int shift = $_PLACES + int(top.significand < bottom.significand);
  $_Bits dividend = top.significand << shift, divisor = bottom.significand;
  $ reciprocal = rough_quotient($(1), $(divisor));
  $_Bits whole = $_Bits($(top.significand) * $_power_of_two(shift) * reciprocal);
  whole += floor_of_product(dividend - whole * divisor, reciprocal);
  whole += $_Bits($_Signed(dividend - whole * divisor) > $_Signed(divisor >> 1));
  int exponent = clamp(top.exponent - bottom.exponent - shift, 2 - 2 * $_BIAS, 2 * $_BIAS);
  $ ordinary = copy_sign(times_power_of_two($(whole), exponent), a);

  // Zero and infinity are each other's reciprocals, and any other divisor only lends its sign.
  $ factor = mix(mix(b, $(0), isinf(b)), $(INFINITY), b == 0);
  precise $ special = a * mix(factor, $(1), bottom.is_ordinary);
  return copy_sign(mix(special, ordinary, top.is_ordinary && bottom.is_ordinary), b);
}

$ square_root($ x) {
  $_Parts parts = parts_of(x);
  int shift = $_PLACES + (parts.exponent & 1);
  $_Bits square = parts.significand << shift;
  $ scaled = $(parts.significand) * $_power_of_two(shift);
  $ reciprocal = inversesqrt(scaled);
  $_Bits whole = $_Bits(scaled * reciprocal);
  whole += floor_of_product(square - whole * whole, reciprocal * 0.5);
  whole += $_Bits($_Signed(square - whole * whole) > $_Signed(whole));
  precise $ root = $(whole) * $_power_of_two((parts.exponent >> 1) - $_PLACES);
  return mix(mix(x, root, parts.is_ordinary), $(NAN), $_to_bits(x) > $_SIGN);
}

#endif
