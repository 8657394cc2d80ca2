#include "ops/elementwise/formulas.h"
#include "ops/elementwise/series.h"
#include "ops/elementwise/special_functions.h"

namespace pumice::ops {
namespace {

// Near zero, J and I are series in x², and Y and K add a logarithm times those.

Value near_j0(Value x) {
  return fit(x * x, {0.999999999, -0.249999987, 0.0156249761, -0.000434011731, 6.77655045e-06,
                     -6.69694538e-08, 4.00703327e-10});
}
Value near_j1(Value x) {
  return x * fit(x * x, {0.499999992, -0.0624999385, 0.00260408654, -5.42151878e-05, 6.69857517e-07,
                         -4.80911064e-09});
}

Value near_k0(Value x) {
  const Value first_kind = fit(x * x, {0.999999952, 0.250001619, 0.0156166675, 0.000447578576});
  return fit(x * x, {0.115931516, 0.278982863, 0.0252490594, 0.000845673297, 1.53265176e-05}) -
         log(x) * first_kind;
}

Value near_k1(Value x) {
  const Value first_kind = x * fit(x * x, {0.499999995, 0.0625001667, 0.00260332144, 5.56152183e-05});
  const Value pole =
      fit(x * x, {0.999999997, -0.307965602, -0.0853719653, -0.00463870364, -0.000116492674}) / x;
  return where(x == 0, INFINITY, pole + log(x) * first_kind);
}

// K(x) e^x, from 1 up.

Value far_k0(Value x) {
  return fit(1 / x - 0.5, {1.1901572, -0.10455811, 0.0322665188, -0.0152602066, 0.00919979726, -0.00646569105,
                           0.00392334018, -0.00277312478, 0.00728863151, -0.00779445231}) /
         sqrt(x);
}
Value far_k1(Value x) {
  return fit(1 / x - 0.5, {1.46155695, 0.375957985, -0.0634077434, 0.0248840542, -0.0136218773, 0.0090682039,
                           -0.00539659195, 0.00347967419, -0.00908671267, 0.0100377451}) /
         sqrt(x);
}

/// From here up, J + iY is a wave with a slow envelope.
constexpr double kWavesFrom = 3;

Value wave(Value phase, Value real, Value imaginary) {
  return complex(real, imaginary) * complex(cos(phase), sin(phase));
}

Value hankel0(Value x) {
  const Value t = kWavesFrom / x;
  const Value real = fit(t, {0.564189575, -0.0235071171, -0.00441866927, 0.00157939827, 0.000732729254,
                             -0.000739662937, 0.000191670045});
  const Value imaginary =
      fit(t, {-0.564189593, -0.0235067689, 0.00438603325, 0.00168323291, -0.00128567063, 0.000285273591});
  return wave(x, real, imaginary) / sqrt(x);
}

Value hankel1(Value x) {
  const Value t = kWavesFrom / x;
  const Value real =
      fit(t, {-0.564189566, 0.0705218891, -0.00731497879, -0.0023470732, 0.00164432389, -0.000345666812});
  const Value imaginary = fit(t, {-0.564189593, -0.070522857, -0.00735775689, 0.00219188491, 0.000971579439,
                                  -0.000926466264, 0.000233193658});
  return wave(x, real, imaginary) / sqrt(x);
}

/// In two halves, because the product is finite a little further than e^|x|.
Value grown(Value scaled, Value x) {
  const Value half = exp(abs(x) * 0.5);
  return scaled * half * half;
}

}  // namespace

Value bessel_j0(Value x) { return where(abs(x) < kWavesFrom, near_j0(x), hankel0(abs(x)).real()); }
Value bessel_j1(Value x) { return where(abs(x) < kWavesFrom, near_j1(x), hankel1(abs(x)).real() * sign(x)); }

Value bessel_y0(Value x) {
  const Value rest = fit(x * x, {-0.073804293, 0.177605994, -0.016073927, 0.00053857515, -9.48619895e-06,
                                 1.02130241e-07, -6.48584477e-10});
  return where(x < kWavesFrom, rest + 2 * std::numbers::inv_pi * log(x) * near_j0(x), hankel0(x).imag());
}

Value bessel_y1(Value x) {
  const Value pole = fit(x * x, {-0.6366198, -0.196056783, 0.0543481395, -0.00295493728, 7.15247508e-05,
                                 -9.73154236e-07, 7.30512614e-09}) /
                     x;
  const Value near = where(x == 0, -INFINITY, pole + 2 * std::numbers::inv_pi * log(x) * near_j1(x));
  return where(x < kWavesFrom, near, hankel1(x).imag());
}

Value spherical_bessel_j0(Value x) { return where(x == 0, 1, where(abs(x) == INFINITY, 0, sin(x) / x)); }

Value scaled_bessel_i0(Value x) {
  const Value t = 8 / (8 + abs(x));
  return sqrt(t) * fit(t - 0.5, {0.202843178, 0.217541934, 0.354238582, 0.652700508, 1.29977751, 2.76873799,
                                 6.20841771, 14.0235007, 28.3895726, 38.5862397, 3.73002933, -87.5326045,
                                 -90.638371, 99.1260692, 170.593811, -55.2949718, -127.457425});
}

Value scaled_bessel_i1(Value x) {
  const Value t = 8 / (8 + abs(x));
  const Value slope = where(abs(x) == INFINITY, 0, x * t);
  return slope * sqrt(t) *
         fit(t - 0.5, {0.0474265329, 0.132036363, 0.30223175, 0.633069984, 1.23875247, 2.24058055, 3.58343128,
                       4.49412203, 2.68043346, -4.53679579, -12.6400445, -4.06050819, 23.8156336, 22.5641144,
                       -29.6343916, -40.7454421, 18.7155633, 31.0355538});
}

Value bessel_i0(Value x) { return grown(scaled_bessel_i0(x), x); }
Value bessel_i1(Value x) { return grown(scaled_bessel_i1(x), x); }

Value bessel_k0(Value x) { return where(x < 1, near_k0(x), far_k0(x) * exp(-x)); }
Value bessel_k1(Value x) { return where(x < 1, near_k1(x), far_k1(x) * exp(-x)); }
Value scaled_bessel_k0(Value x) { return where(x < 1, near_k0(x) * exp(x), far_k0(x)); }
Value scaled_bessel_k1(Value x) { return where(x < 1, near_k1(x) * exp(x), far_k1(x)); }

Value airy_ai(Value x) {
  const Value cube = x * x * x;
  Value even = 1;
  Value odd = 1;
  for (int power = 24; power > 0; power -= 3) {
    even = 1 + even * cube * (1.0 / (power * (power - 1)));
    odd = 1 + odd * cube * (1.0 / (power * (power + 1)));
  }
  const Value near = 0.355028053887817 * even - 0.258819403792807 * x * odd;

  const Value root = sqrt(abs(x));
  const Value phase = abs(x) * root / 1.5;
  const Value t = 1 / phase;
  const Value decaying = exp(-phase) * fit(t, {0.282094783, -0.0195881696, 0.0104167652, -0.00994425711,
                                               0.0108674057, -0.00909858364, 0.00371988404});
  const Value real = fit(t, {0.398942273, -0.0277027542, -0.0148666736, 0.0156840996, 0.0228861801,
                             -0.0765878663, 0.0856322813, -0.0369150784});
  const Value imaginary = fit(t, {-0.398942297, -0.027700304, 0.0146486679, 0.0178178656, -0.0442572577,
                                  0.0415085884, -0.0158462266});
  const Value far = where(x > 0, decaying, wave(phase, real, imaginary).real()) / sqrt(root);
  return where(abs(x) < 2, near, where(abs(x) == INFINITY, NAN, far));
}

}  // namespace pumice::ops
