// The inverse functions follow Kahan, "Branch cuts for complex elementary functions".

#include "ops/elementwise/complex_functions.h"

#include "ops/elementwise/formulas.h"
#include "ops/elementwise/special_functions.h"

namespace pumice::ops::on_complex {
namespace {

/// Turns a hyperbolic function into its circular twin, and back, if it is applied before and after.
Value swapped(Value z) { return complex(z.imag(), z.real()); }

/// Zero if `factor` is, even beside an infinity.
Value scaled(Value factor, Value size) { return where(factor == 0, factor, factor * size); }

// These keep the sign of a zero imaginary part.
Value one_plus(Value z) { return complex(1 + z.real(), z.imag()); }
Value one_minus(Value z) { return one_plus(-z); }

}  // namespace

Value abs(Value z) { return hypot(z.real(), z.imag()); }
Value angle(Value z) { return atan2(z.imag(), z.real()); }
Value sign(Value z) { return where(z == 0, 0, z / on_complex::abs(z)); }

Value sqrt(Value z) {
  const Value x = z.real();
  const Value y = z.imag();
  const Value larger = graph::sqrt(0.5 * graph::abs(x) + on_complex::abs(0.5 * z));
  const Value smaller = where(larger == 0, 0, 0.5 * graph::abs(y) / larger);
  const Value root =
      where(x < 0, complex(smaller, copysign(larger, y)), complex(larger, copysign(smaller, y)));
  return where(graph::abs(y) == INFINITY, complex(graph::abs(y), y), root);
}

Value polar(Value size, Value angle) {
  return complex(size * graph::cos(angle), scaled(graph::sin(angle), size));
}
Value exp(Value z) { return polar(graph::exp(z.real()), z.imag()); }

Value expm1(Value z) {
  const Value real = graph::expm1(z.real()) * graph::cos(z.imag()) - 2 * square(graph::sin(0.5 * z.imag()));
  return complex(real, scaled(graph::sin(z.imag()), graph::exp(z.real())));
}

Value log(Value z) { return complex(graph::log(on_complex::abs(z)), angle(z)); }

Value log1p(Value z) {
  const Value far = on_complex::log(one_plus(z));
  const Value near = 0.5 * graph::log1p(z.real() * (2 + z.real()) + square(z.imag()));
  return complex(where(graph::abs(z.real()) + graph::abs(z.imag()) < 0.5, near, far.real()), far.imag());
}

Value pow(Value base, Value exponent) {
  const Value power = on_complex::exp(exponent * on_complex::log(base));
  return where(exponent == 0, 1, where((base == 0) & (exponent.real() > 0), 0, power));
}

Value sinh(Value z) {
  return complex(ops::sinh(z.real()) * graph::cos(z.imag()),
                 scaled(graph::sin(z.imag()), ops::cosh(z.real())));
}

Value cosh(Value z) {
  return complex(ops::cosh(z.real()) * graph::cos(z.imag()),
                 scaled(graph::sin(z.imag()), ops::sinh(z.real())));
}

Value tanh(Value z) {
  // Further out, the real part rounds to 1, and the square below would overflow.
  const Value x = clamp(z.real(), -20, 20);
  const Value s = ops::sinh(x);
  const Value cosine = graph::cos(z.imag());
  const Value size = s * s + cosine * cosine;
  const Value decay = graph::exp(-2 * graph::abs(z.real() - x));
  return complex(s * ops::cosh(x) / size, graph::sin(z.imag()) * cosine / size * decay);
}

Value sin(Value z) { return swapped(on_complex::sinh(swapped(z))); }
Value cos(Value z) { return conj(on_complex::cosh(swapped(z))); }
Value tan(Value z) { return swapped(on_complex::tanh(swapped(z))); }

Value asin(Value z) {
  const Value a = on_complex::sqrt(one_minus(z));
  const Value b = on_complex::sqrt(one_plus(z));
  return complex(atan2(z.real(), (a * b).real()), ops::asinh((conj(a) * b).imag()));
}

Value acos(Value z) {
  const Value a = on_complex::sqrt(one_minus(z));
  const Value b = on_complex::sqrt(one_plus(z));
  return complex(2 * atan2(a.real(), b.real()), ops::asinh((a * conj(b)).imag()));
}

Value acosh(Value z) {
  const Value turned = on_complex::acos(z);
  return complex(graph::abs(turned.imag()), copysign(turned.real(), z.imag()));
}

Value atanh(Value z) {
  const Value x = graph::abs(z.real());
  const Value y = z.imag();
  const Value distance = hypot(1 - x, y);
  return complex(copysign(0.25 * graph::log1p(4 * (x / distance) / distance), z.real()),
                 0.5 * atan2(2 * y, (1 - x) * (1 + x) - y * y));
}

Value asinh(Value z) { return swapped(on_complex::asin(swapped(z))); }
Value atan(Value z) { return swapped(on_complex::atanh(swapped(z))); }

}  // namespace pumice::ops::on_complex
