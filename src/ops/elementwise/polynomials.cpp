#include "ops/elementwise/polynomials.h"

#include <utility>

#include "ops/elementwise/special_functions.h"

namespace pumice::ops {
namespace {

/// Of an angle, and of the same angle made imaginary. Chebyshev's polynomials are ratios of these at |x|.
class Chebyshev {
 public:
  Chebyshev(Value x, Value degree)
      : x_(x),
        degree_(trunc(degree)),
        is_inside_(abs(x) <= 1),
        angle_(where(is_inside_, acos(abs(x)), acosh(abs(x)))) {}

  /// cos((degree + offset) angle) / cos(offset angle)
  Value cosines(double offset) const {
    const Value top = (degree_ + offset) * angle_;
    if (offset == 0) return where(is_inside_, cos(top), cosh(top));
    return where(is_inside_, cos(top) / cos(offset * angle_), cosh(top) / cosh(offset * angle_));
  }

  Value sines(double offset) const {
    const Value top = (degree_ + offset) * angle_;
    const Value ratio = where(is_inside_, sin(top) / sin(offset * angle_), sinh(top) / sinh(offset * angle_));
    return where(angle_ == 0, (degree_ + offset) / offset, ratio);
  }

  Value with_parity(Value value) const {
    const Value flips = (x_ < 0) & (floor(degree_ * 0.5) != degree_ * 0.5);
    return where(degree_ < 0, 0, where(degree_ == 0, 1, where(flips, -value, value)));
  }

 private:
  Value x_;
  Value degree_;
  Value is_inside_;
  Value angle_;
};

/// That of degree n + 1.
Value next_polynomial(Polynomials kind, Value x, Value n, Value previous, Value current) {
  switch (kind) {
    case Polynomials::Hermite: return 2 * (x * current - n * previous);
    case Polynomials::HermiteE: return x * current - n * previous;
    case Polynomials::Laguerre: return ((2 * n + 1 - x) * current - n * previous) / (n + 1);
    default: return ((2 * n + 1) * x * current - n * previous) / (n + 1);
  }
}

}  // namespace

Value chebyshev_t(Value x, Value degree) {
  const Chebyshev at(x, degree);
  return at.with_parity(at.cosines(0));
}

Value chebyshev_u(Value x, Value degree) {
  const Chebyshev at(x, degree);
  return at.with_parity(at.sines(1));
}

Value chebyshev_v(Value x, Value degree) {
  const Chebyshev at(x, degree);
  const Value mirrored = at.sines(0.5);
  return at.with_parity(where(x < 0, mirrored, at.cosines(0.5)));
}

Value chebyshev_w(Value x, Value degree) {
  const Chebyshev at(x, degree);
  const Value mirrored = at.cosines(0.5);
  return at.with_parity(where(x < 0, mirrored, at.sines(0.5)));
}

void evaluate_polynomials(Stream& stream, Polynomials kind, const View& out, const View& x,
                          const View& degrees, int64_t highest) {
  constexpr int64_t kStepsInANode = 16;
  const DType type = arithmetic_type(out.dtype);
  const View last_two = empty(stream, type, Dims{2} + out.shape);
  for (int64_t first = 0; first == 0 || first < highest; first += kStepsInANode) {
    for_each(stream, "polynomial", out, [&](Expression& at) {
      const Value point = at.read(x).to(type);
      const Value degree = trunc(at.read(degrees).to(type));
      Value previous = first == 0 ? at.constant(0, type) : at.read(last_two.select(0, 0));
      Value current = first == 0 ? at.constant(1, type) : at.read(last_two.select(0, 1));
      for (int64_t step = first; step < std::min(first + kStepsInANode, highest); ++step) {
        const Value n = at.argument(step, type);
        const Value next = where(n < degree, next_polynomial(kind, point, n, previous, current), current);
        previous = std::exchange(current, next);
      }
      if (first + kStepsInANode >= highest) return at.write(out, where(degree < 0, 0, current));
      at.write(last_two.select(0, 0), previous);
      at.write(last_two.select(0, 1), current);
    });
  }
}

}  // namespace pumice::ops
