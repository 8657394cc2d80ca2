#pragma once

#include "graph/expression.h"

/// The elementary functions of complex numbers. Their branch cuts are C's, where a zero's sign picks the
/// side.
namespace pumice::ops::on_complex {

using graph::Value;

Value abs(Value z);
Value angle(Value z);
Value sign(Value z);
Value sqrt(Value z);
Value exp(Value z);
Value expm1(Value z);
Value log(Value z);
Value log1p(Value z);
Value sin(Value z);
Value cos(Value z);
Value tan(Value z);
Value sinh(Value z);
Value cosh(Value z);
Value tanh(Value z);
Value asin(Value z);
Value acos(Value z);
Value atan(Value z);
Value asinh(Value z);
Value acosh(Value z);
Value atanh(Value z);
Value polar(Value size, Value angle);
Value pow(Value base, Value exponent);

}  // namespace pumice::ops::on_complex
