#include "ops/elementwise/formulas.h"
#include "ops/elementwise/series.h"
#include "ops/elementwise/special_functions.h"

namespace pumice::ops {
namespace {

/// For x from 0 up.
Value positive_erfcx(Value x) {
  constexpr double kDouble[] = {
      0.5107913526210115,   0.6871606844138132,    0.5589441851121018,   0.14576892602645236,
      -0.17208529511269444, -0.10366696095434066,  0.09889958550551779,  0.05358694074284416,
      -0.0848733868059468,  -0.008798861849398494, 0.07396833436678184,  -0.034972766773448585,
      -0.04442042564026529, 0.06608379043314763,   -0.00939253273893998, -0.06011867534606953,
      0.06708735243043294,  0.002002203643843214,  -0.0836367306272118,  0.07865564224486933,
      0.032755311735958935, -0.10816903535995834,  0.03494441722781804,  0.0555204025001535,
      -0.03711900954769989};
  const Value t = 2 / (2 + x);
  if (is_double(x)) return t * polynomial(t - 0.5, kDouble);
  return t * fit(t - 0.5, {0.510791357, 0.687160635, 0.558942949, 0.145773471, -0.172026422, -0.103792146,
                           0.0978699453, 0.0551349026, -0.0766576116, -0.0187564265, 0.0431954332});
}

/// In float32. `w` is -log(1 - x²), as in Giles, "Approximating the erfinv function".
Value rough_erfinv(Value x, Value w, bool reaches_far) {
  const Value root = sqrt(w);
  const Value centre = fit(w - 2.5, {1.50140942, 0.246640744, -0.00417767872, -0.00125372984, 0.000218577379,
                                     -4.38963428e-06, -3.52223649e-06, 3.43073433e-07, 2.79895561e-08});
  Value tail =
      fit(root - 3, {2.8329768, 1.00167493, 0.00944532958, -0.00763680407, 0.00568672477, -0.0035991821,
                     0.00148567138, -5.45724402e-05, -0.000310082068, 0.000114972575});
  if (reaches_far) {
    const Value far = fit(1 / root - 0.125, {0.984639236, -0.183741454, -0.240700073, 1.29950969, -2.68662103,
                                             7.70367721, -42.6107637, 251.980177, -664.216526});
    tail = where(w < 15, tail, root * far);
  }
  return x * where(w < 5, centre, tail);
}

/// `rest` is 1 - |x|, which the caller may know better than `x` does.
Value inverse_erf(Value x, Value rest, bool reaches_far) {
  const Value w = -log(rest * (1 + abs(x)));
  if (!is_double(x)) return rough_erfinv(x, w, reaches_far);
  const Value start = rough_erfinv(abs(x).to(DType::F32), w.to(DType::F32), true).to(DType::F64);
  Value y = start;
  // Newton's method, on erf near zero, and on the logarithm of erfc in the tails.
  for (int step = 0; step < 2; ++step) {
    const Value scaled = positive_erfcx(y);
    const Value near = (abs(x) - erf(y)) * exp(y * y);
    const Value far = (log(scaled) - y * y - log(rest)) * scaled;
    y = y + where(rest > 0.5, near, far) * (0.5 / std::numbers::inv_sqrtpi);
  }
  return copysign(where(rest == 0, start, y), x);
}

}  // namespace

Value erfc(Value x) {
  const Value tail = exp(-(x * x)) * positive_erfcx(abs(x));
  return where(x < 0, 2 - tail, tail);
}

Value erfcx(Value x) {
  const Value mirrored = positive_erfcx(abs(x));
  return where(x < 0, 2 * exp(x * x) - mirrored, mirrored);
}

Value erfinv(Value x) { return inverse_erf(x, 1 - abs(x), /*reaches_far=*/false); }

Value ndtri(Value p) {
  const Value x = 2 * p - 1;
  return std::numbers::sqrt2 * inverse_erf(x, 2 * min(p, 1 - p), /*reaches_far=*/true);
}

}  // namespace pumice::ops
