#include "ops/elementwise/special_functions.h"

#include <ranges>

#include "base/check.h"
#include "ops/elementwise/formulas.h"

namespace pumice::ops {
namespace {

using graph::Expression;
using std::numbers::ln2;
using std::numbers::pi;

/// The constant term comes first. All of these are cut short for float32.
Value polynomial(Value x, std::initializer_list<double> coefficients) {
  require<Unsupported>(x.type() != DType::F64, "it has no float64 kernel");
  Value sum = *std::rbegin(coefficients);
  for (const double coefficient : coefficients | std::views::reverse | std::views::drop(1))
    sum = sum * x + coefficient;
  return sum;
}

/// Past this, x² + 1 rounds to x².
constexpr double kLarge = 1e8;

/// e^|x| / 2, which is finite a little further than e^|x|.
Value half_exp(Value x) {
  const Value root = exp(abs(x) * 0.5);
  return root * (root * 0.5);
}

/// For x from 0 up. The coefficients here and in `erfinv` are least-squares fits, to a relative 1e-7.
Value positive_erfcx(Value x) {
  const Value t = 2 / (2 + x);
  return t *
         polynomial(t - 0.5, {0.510791357, 0.687160635, 0.558942949, 0.145773471, -0.172026422, -0.103792146,
                              0.0978699453, 0.0551349026, -0.0766576116, -0.0187564265, 0.0431954332});
}

/// The distance to the nearest integer, which keeps sin(πx) accurate beside its zeros.
Value off_integer(Value x) { return x - Expression::apply(graph::Op::Round, {x}); }

/// Stirling's series needs an argument this large. Smaller ones are raised by as many steps.
constexpr int kStirlingFrom = 4;

}  // namespace

Value atan2(Value y, Value x) {
  const Value a = abs(y);
  const Value b = abs(x);
  const Value ratio = where(a == b, a != 0, min(a, b) / max(a, b));
  // Turning by an eighth of a circle brings the ratio under tan(π/8), where Taylor's series is short.
  const Value turned = ratio > 0.41421356;
  const Value t = where(turned, (ratio - 1) / (ratio + 1), ratio);
  const Value octant =
      t * polynomial(-(t * t), {1, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13, 1. / 15, 1. / 17}) +
      turned * (pi / 4);
  const Value quadrant = where(a > b, pi / 2 - octant, octant);
  return copysign(where(has_sign_bit(x), pi - quadrant, quadrant), y);
}

Value atan(Value x) { return atan2(x, where(is_nan(x), x, 1)); }
Value asin(Value x) { return atan2(x, sqrt((1 - x) * (1 + x))); }
Value acos(Value x) { return atan2(sqrt((1 - x) * (1 + x)), x); }

Value sinh(Value x) {
  const Value e = expm1(abs(x));
  return copysign(where(abs(x) > 20, half_exp(x), 0.5 * (e + e / (e + 1))), x);
}

Value cosh(Value x) {
  const Value half = half_exp(x);
  return half + 0.25 / half;
}

Value asinh(Value x) {
  const Value a = abs(x);
  return copysign(where(a > kLarge, log(a) + ln2, log1p(a + a * a / (1 + sqrt(1 + a * a)))), x);
}

Value acosh(Value x) {
  const Value near = where(x < 1, NAN, log1p(x - 1 + sqrt((x - 1) * (x + 1))));
  return where(x > kLarge, log(x) + ln2, near);
}

Value atanh(Value x) { return 0.5 * (log1p(x) - log1p(-x)); }

Value exp2(Value x) {
  // Small whole powers are exact, so whole exponents give exact results.
  const Value whole = trunc(clamp(x, -160, 160));
  const Value eighth = trunc(whole * 0.125);
  const Value quarter = pow(4.0, eighth);
  const Value half = quarter * quarter;
  return exp((x - whole) * ln2) * pow(2.0, whole - 8 * eighth) * half * half;
}

Value hypot(Value a, Value b) {
  const Value longer = max(abs(a), abs(b));
  const Value ratio = where(longer == 0, 0, min(abs(a), abs(b)) / longer);
  return where((abs(a) == INFINITY) | (abs(b) == INFINITY), INFINITY, longer * sqrt(1 + ratio * ratio));
}

Value erfc(Value x) {
  const Value tail = exp(-(x * x)) * positive_erfcx(abs(x));
  return where(x < 0, 2 - tail, tail);
}

Value erfcx(Value x) {
  const Value mirrored = positive_erfcx(abs(x));
  return where(x < 0, 2 * exp(x * x) - mirrored, mirrored);
}

Value erfinv(Value x) {
  // The variable is that of Giles, "Approximating the erfinv function".
  const Value w = -log((1 - x) * (1 + x));
  const Value centre =
      polynomial(w - 2.5, {1.50140942, 0.246640744, -0.00417767872, -0.00125372984, 0.000218577379,
                           -4.38963428e-06, -3.52223649e-06, 3.43073433e-07, 2.79895561e-08});
  const Value tail = polynomial(
      sqrt(w) - 3, {2.8329768, 1.00167493, 0.00944532958, -0.00763680407, 0.00568672477, -0.0035991821,
                    0.00148567138, -5.45724402e-05, -0.000310082068, 0.000114972575});
  return x * where(w < 5, centre, tail);
}

Value lgamma(Value x) {
  const Value positive = where(x < 0, 1 - x, x);
  const Value is_small = positive < kStirlingFrom;
  Value rising = positive;
  for (int step = 1; step < kStirlingFrom; ++step) rising = rising * (positive + step);
  const Value z = positive + is_small * kStirlingFrom;
  const Value series = polynomial(1 / (z * z), {1. / 12, -1. / 360, 1. / 1260}) / z;
  const Value direct =
      (z - 0.5) * (log(z) - 1) + (std::log(2 * pi) / 2 - 0.5) + series - where(is_small, log(rising), 0);
  const Value reflected = std::log(pi) - log(abs(sin(pi * off_integer(x)))) - direct;
  return where(abs(x) == INFINITY, INFINITY, where(x < 0, reflected, direct));
}

Value digamma(Value x) {
  const Value positive = where(x < 0, 1 - x, x);
  const Value is_small = positive < kStirlingFrom;
  Value steps = 1 / positive;
  for (int step = 1; step < kStirlingFrom; ++step) steps = steps + 1 / (positive + step);
  const Value z = positive + is_small * kStirlingFrom;
  const Value series = polynomial(1 / (z * z), {0, 1. / 12, -1. / 120, 1. / 252, -1. / 240});
  const Value direct = log(z) - 0.5 / z - series - where(is_small, steps, 0);
  const Value angle = pi * off_integer(x);
  return where(x < 0, where(angle == 0, NAN, direct - pi * cos(angle) / sin(angle)), direct);
}

}  // namespace pumice::ops
