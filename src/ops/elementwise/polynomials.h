#pragma once

#include "ops/map.h"

/// Orthogonal polynomials. A degree is truncated, and a negative one gives zero.
namespace pumice::ops {

Value chebyshev_t(Value x, Value degree);
Value chebyshev_u(Value x, Value degree);
Value chebyshev_v(Value x, Value degree);
Value chebyshev_w(Value x, Value degree);

/// Those with no closed form. HermiteE is the probabilists'.
enum class Polynomials : uint8_t { Hermite, HermiteE, Laguerre, Legendre };

/// Takes as many steps of their recurrence as `highest`, which no degree may pass.
void evaluate_polynomials(Stream& stream, Polynomials kind, const View& out, const View& x,
                          const View& degrees, int64_t highest);

}  // namespace pumice::ops
