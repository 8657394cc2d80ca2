// The float64 forms of some functions in maths.glsl. Vulkan has none of its own.

const double kLn2High64 = 0.6931471803691238lf;
const double kLn2Low64 = 1.9082149292705877e-10lf;

// The software driver's `trunc` and `roundEven` leave a double alone from 2^24 on.
double whole_part(double x) { return copy_sign(floor(abs(x)), x); }
double nearest_whole(double x) {
  precise double below = floor(abs(x)), fraction = abs(x) - below;
  bool is_odd = floor(below * 0.5) != below * 0.5;
  return copy_sign(below + double(fraction > 0.5 || fraction == 0.5 && is_odd), x);
}

// For |x| up to ln 2 / 2.
double small_expm1(double x) {
  precise double series = 1;
  UNROLLED(term, 13) series = 1 + x * series * (1.0lf / double(14 - term));
  precise double result = x * series;
  return result;
}

double c_exp(double x) {
  precise double bounded = clamp(x, -760.0lf, 720.0lf);
  precise double n = roundEven(bounded * 1.4426950408889634lf);
  precise double near_one = 1 + small_expm1(bounded - n * kLn2High64 - n * kLn2Low64);
  return mix(times_power_of_two(near_one, int(n)), x, isnan(x));
}

double c_expm1(double x) {
  precise double far = c_exp(x) - 1;
  return mix(far, copy_sign(abs(small_expm1(x)), x), abs(x) < 0.34);
}

double c_log(double x) {
  // By its bits, because a driver may take a subnormal for zero.
  int64_t given = doubleBitsToInt64(x);
  bool subnormal = given >> 52 == 0;
  int64_t bits = subnormal ? doubleBitsToInt64(double(given)) : given;
  int64_t e = (bits - 0x3fe6a09e667f3bcdl) >> 52;
  precise double f = int64BitsToDouble(bits - (e << 52)) - 1;
  precise double s = quotient(f, 2 + f);
  precise double series = 0;
  UNROLLED(term, 11) series = s * s * (2.0lf / double(23 - 2 * term) + series);
  precise double n = double(int(e) - (subnormal ? 1074 : 0));
  precise double result = n * kLn2High64 + (f - (s * (f - series) - n * kLn2Low64));
  return given > 0 ? (x < INFINITY ? result : x) : double(given << 1 == 0 ? -INFINITY : NAN);
}

double c_log1p(double x) {
  precise double sum = 1 + x;
  precise double result = c_log(sum) * mix(rough_quotient(x, sum - 1), 1.0lf, x > 1e17);
  return mix(result, x, sum == 1);
}

double c_tanh(double x) {
  precise double e = c_expm1(2 * abs(x));
  precise double magnitude = mix(smaller(rough_quotient(e, e + 2), 1.0lf), 1.0lf, abs(x) > 20);
  return copy_sign(magnitude, x);
}

DEFINE_POWER(double, int)
DEFINE_C_POW(double)
