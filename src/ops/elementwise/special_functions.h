#pragma once

#include "graph/expression.h"

/// The functions of C's library that are not rows of the operation table, and a few of SciPy's. They are
/// good to a few roundings. Those that are not made of exponentials throw Unsupported for float64.
namespace pumice::ops {

using graph::Value;

Value atan2(Value y, Value x);
Value atan(Value x);
Value asin(Value x);
Value acos(Value x);

Value sinh(Value x);
Value cosh(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);
Value exp2(Value x);
Value hypot(Value a, Value b);

Value erfc(Value x);
/// exp(x²) erfc(x).
Value erfcx(Value x);
Value erfinv(Value x);
/// Near their zeros, these two are good to about 1e-6 in absolute terms only.
Value lgamma(Value x);
Value digamma(Value x);

}  // namespace pumice::ops
