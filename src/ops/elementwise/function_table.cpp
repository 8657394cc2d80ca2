// Every elementwise function, a row each: its name, domain, formula, gradients, and any complex formula.

#include "ops/elementwise/complex_functions.h"
#include "ops/elementwise/formulas.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/polynomials.h"
#include "ops/elementwise/special_functions.h"

namespace pumice::ops {
namespace {

using graph::Op;

template <Op kOp>
Value unary(Value x) {
  return Expression::apply(kOp, {x});
}

template <Op kOp>
Value binary(Value a, Value b) {
  return Expression::apply(kOp, {a, b});
}

template <Op kOp>
Value ignoring_nan(Value a, Value b) {
  return where(is_nan(a), b, where(is_nan(b), a, binary<kOp>(a, b)));
}

Value logit(Value x) { return log(x / (1 - x)); }

Value complex_lerp(Value from, Value to, Value weight) {
  const Value gap = to - from;
  return where(on_complex::abs(weight) < 0.5, from + weight * gap, to - gap * (1 - weight));
}

Value least_common_multiple(Value a, Value b) { return abs(a / max(gcd(a, b), 1) * b); }

}  // namespace

std::span<const Function> functions() {
  using enum Domain;
  using std::numbers::ln10, std::numbers::ln2, std::numbers::pi;
  namespace c = on_complex;
  constexpr std::string_view kUnknown = Function::kUnknown;
  // clang-format off
  static const Function table[] = {
      {"add",          Numbers, binary<Op::Add>,      {"G", "G"}},
      {"sub",          Numbers, binary<Op::Subtract>, {"G", "-G"}},
      {"mul",          Numbers, binary<Op::Multiply>, {"G * B", "A * G"}},
      {"div",          Numbers, binary<Op::Divide>,   {"G / B", "-G * (A / B / B)"}},
      {"neg",          Numbers, unary<Op::Negate>,    {"-G"}},
      {"fmod",         Numbers, binary<Op::Modulo>,   {"G", "-G * trunc(A / B)"}},
      {"remainder",    Numbers, remainder,            {"G", "-G * floor_divide(A, B)"}},
      {"floor_divide", Numbers, floor_divide},
      {"pow",          Numbers, graph::pow,
                       {"B == 0 ? 0 : G * B * pow(A, B - 1)", "A == 0 & B >= 0 ? 0 : G * Y * log(A)"}, c::pow},
      {"reciprocal",   Floats,  [](Value x) { return 1 / x; }, {"-G * Y * Y"}},
      {"lerp",         Floats,  lerp, {"G * (1 - C)", "G * C", "G * (B - A)"}, complex_lerp},
      {"gcd",          Integers, gcd},
      {"lcm",          Integers, least_common_multiple},

      {"abs",      Any,    graph::abs,      {"G * sign(A)"}, c::abs},
      {"sign",     Any,    sign,            {}, c::sign},
      {"angle",    Floats, [](Value x) { return where(x < 0, pi, where(is_nan(x), x, 0)); }, {}, c::angle},
      {"copysign", Floats, graph::copysign, {"A == 0 ? 0 : G * Y / A"}},
      {"floor",    Any,    unary<Op::Floor>},
      {"ceil",     Any,    unary<Op::Ceil>},
      {"round",    Any,    unary<Op::Round>},
      {"trunc",    Any,    unary<Op::Truncate>},
      {"frac",     Floats, [](Value x) { return x - trunc(x); }, {"G"}},
      {"maximum",  Any,    graph::max, {"A < B ? 0 : A == B ? G / 2 : G", "A > B ? 0 : A == B ? G / 2 : G"}},
      {"minimum",  Any,    graph::min, {"A > B ? 0 : A == B ? G / 2 : G", "A < B ? 0 : A == B ? G / 2 : G"}},
      {"fmax",     Any,    ignoring_nan<Op::Maximum>, {"Y == A ? G : 0", "Y == A ? 0 : G"}},
      {"fmin",     Any,    ignoring_nan<Op::Minimum>, {"Y == A ? G : 0", "Y == A ? 0 : G"}},
      {"clamp",    Any,    clamp, {"A >= B & A <= C ? G : 0", "A < B & B < C ? G : 0", "A > C | C < B ? G : 0"}},
      {"where",    Choice, graph::where, {"", "A ? G : 0", "A ? 0 : G"}},

      {"eq",          Test, binary<Op::Equal>},
      {"ne",          Test, binary<Op::NotEqual>},
      {"lt",          Test, binary<Op::Less>},
      {"le",          Test, binary<Op::LessEqual>},
      {"gt",          Test, [](Value a, Value b) { return a > b; }},
      {"ge",          Test, [](Value a, Value b) { return a >= b; }},
      {"isnan",       Test, is_nan},
      {"signbit",     Test, has_sign_bit},
      {"logical_and", Test, [](Value a, Value b) { return ((a != 0) & (b != 0)) != 0; }},
      {"logical_or",  Test, [](Value a, Value b) { return ((a != 0) | (b != 0)) != 0; }},
      {"logical_xor", Test, [](Value a, Value b) { return (a != 0) != (b != 0); }},
      {"logical_not", Test, [](Value x) { return !x; }},

      {"bitwise_and", Integers, binary<Op::And>},
      {"bitwise_or",  Integers, binary<Op::Or>},
      {"bitwise_xor", Integers, binary<Op::Xor>},
      {"bitwise_not", Integers, bitwise_not},
      {"shift_left",  Integers, shift_left},
      {"shift_right", Integers, shift_right},
      {"within",      Integers, graph::within},

      {"sqrt",  Floats, graph::sqrt,  {"G / (2 * Y)"}, c::sqrt},
      {"rsqrt", Floats, [](Value x) { return 1 / sqrt(x); }, {"-G * Y * Y * Y / 2"},
                        [](Value z) { return 1 / c::sqrt(z); }},
      {"hypot", Floats, hypot,        {"G * A / Y", "G * B / Y"}},
      {"exp",   Floats, graph::exp,   {"G * Y"}, c::exp},
      {"exp2",  Floats, exp2,         {"G * Y * 0.6931471805599453"}, [](Value z) { return c::exp(z * ln2); }},
      {"expm1", Floats, graph::expm1, {"G * (Y + 1)"}, c::expm1},
      {"log",   Floats, graph::log,   {"G / A"}, c::log},
      {"log2",  Floats, [](Value x) { return log(x) / ln2; }, {"G / A / 0.6931471805599453"},
                        [](Value z) { return c::log(z) / ln2; }},
      {"log10", Floats, [](Value x) { return log(x) / ln10; }, {"G / A / 2.302585092994046"},
                        [](Value z) { return c::log(z) / ln10; }},
      {"log1p", Floats, graph::log1p, {"G / (1 + A)"}, c::log1p},

      {"sin",   Floats, graph::sin,  {"G * cos(A)"}, c::sin},
      {"cos",   Floats, graph::cos,  {"-G * sin(A)"}, c::cos},
      {"tan",   Floats, tan,         {"G * (1 + Y * Y)"}, c::tan},
      {"asin",  Floats, asin,        {"G / sqrt(1 - A * A)"}, c::asin},
      {"acos",  Floats, acos,        {"-G / sqrt(1 - A * A)"}, c::acos},
      {"atan",  Floats, atan,        {"G / (1 + A * A)"}, c::atan},
      {"atan2", Floats, atan2,       {"G * B / (A * A + B * B)", "-G * A / (A * A + B * B)"}},
      {"sinh",  Floats, sinh,        {"G * cosh(A)"}, c::sinh},
      {"cosh",  Floats, cosh,        {"G * sinh(A)"}, c::cosh},
      {"tanh",  Floats, graph::tanh, {"tanh_backward(G, Y)"}, c::tanh},
      {"asinh", Floats, asinh,       {"G / sqrt(A * A + 1)"}, c::asinh},
      {"acosh", Floats, acosh,       {"G / sqrt(A * A - 1)"}, c::acosh},
      {"atanh", Floats, atanh,       {"G / (1 - A * A)"}, c::atanh},

      {"relu",        Any,    relu,         {"threshold_backward(G, Y, 0)"}},
      {"leaky_relu",  Floats, leaky_relu,   {"leaky_relu_backward(G, A, B)", "A > 0 ? 0 : G * A"}},
      {"sigmoid",     Floats, sigmoid,      {"sigmoid_backward(G, Y)"},
                              [](Value z) { return 1 / (1 + c::exp(-z)); }},
      {"logit",       Floats, logit,        {"G / (A * (1 - A))"}},
      {"logsigmoid",  Floats, log_sigmoid,  {"logsigmoid_backward(G, A)"}},
      {"hardsigmoid", Floats, hard_sigmoid, {"hardsigmoid_backward(G, A)"}},
      {"hardswish",   Floats, [](Value x) { return x * hard_sigmoid(x); }, {"hardswish_backward(G, A)"}},
      {"silu",        Floats, [](Value x) { return swish(x, x); }, {"silu_backward(G, A)"},
                              [](Value z) { return z / (1 + c::exp(-z)); }},
      {"gelu",        Floats, [](Value x) { return x * normal_cdf(x); }, {"gelu_backward(G, A)"}},
      {"gelu_tanh",   Floats, [](Value x) { return x * approximate_normal_cdf(x); }, {"gelu_tanh_backward(G, A)"}},
      {"mish",        Floats, [](Value x) { return x * tanh(softplus(x)); }, {"mish_backward(G, A)"}},
      {"softplus",    Floats, softplus,     {"G * sigmoid(A)"}},
      {"softsign",    Floats, [](Value x) { return x / (1 + abs(x)); }, {"G * pow(1 + abs(A), -2)"}},
      {"elu",         Floats, elu,          {"elu_backward(G, B, C, D, 0, A)", "A > 0 ? 0 : G * C * expm1(A * D)",
                                             "G * elu(A, B, 1, D)", "A > 0 ? 0 : G * A * (Y + B * C)"}},
      {"binary_cross_entropy", Floats, binary_cross_entropy,
                              {"binary_cross_entropy_backward(G, A, B)", "-G * logit(A)"}},

      {"erf",       Floats, graph::erf, {"G * 1.1283791670955126 * exp(-A * A)"}},
      {"erfc",      Floats, erfc,       {"-G * 1.1283791670955126 * exp(-A * A)"}},
      {"erfcx",     Floats, erfcx,      {"G * (2 * A * Y - 1.1283791670955126)"}},
      {"erfinv",    Floats, erfinv,     {"G * exp(Y * Y) / 1.1283791670955126"}},
      {"ndtri",     Floats, ndtri,      {"G * exp(Y * Y / 2) * 2.5066282746310002"}},
      {"lgamma",    Floats, lgamma,     {"G * digamma(A)"}},
      {"digamma",   Floats, digamma,    {"G * zeta(2, A)"}},
      {"zeta",      Floats, zeta,       {kUnknown, "-G * A * zeta(A + 1, B)"}},
      {"gammainc",  Floats, igamma,     {kUnknown, "G * exp((A - 1) * log(B) - B - lgamma(A))"}},
      {"gammaincc", Floats, igammac,    {kUnknown, "-G * exp((A - 1) * log(B) - B - lgamma(A))"}},

      {"bessel_j0",           Floats, bessel_j0,        {"-G * bessel_j1(A)"}},
      {"bessel_j1",           Floats, bessel_j1,        {"G * (A == 0 ? 0.5 : bessel_j0(A) - Y / A)"}},
      {"bessel_y0",           Floats, bessel_y0,        {"-G * bessel_y1(A)"}},
      {"bessel_y1",           Floats, bessel_y1,        {"G * (bessel_y0(A) - Y / A)"}},
      {"i0",                  Floats, bessel_i0,        {"G * i1(A)"}},
      {"i1",                  Floats, bessel_i1,        {"G * (A == 0 ? 0.5 : i0(A) - Y / A)"}},
      {"i0e",                 Floats, scaled_bessel_i0, {"G * (i1e(A) - sign(A) * Y)"}},
      {"i1e",                 Floats, scaled_bessel_i1, {"G * (A == 0 ? 0.5 : i0e(A) - Y * (sign(A) + 1 / A))"}},
      {"k0",                  Floats, bessel_k0,        {"-G * k1(A)"}},
      {"k1",                  Floats, bessel_k1,        {"-G * (k0(A) + Y / A)"}},
      {"k0e",                 Floats, scaled_bessel_k0, {"G * (Y - k1e(A))"}},
      {"k1e",                 Floats, scaled_bessel_k1, {"G * (Y - k0e(A) - Y / A)"}},
      {"spherical_bessel_j0", Floats, spherical_bessel_j0, {"A == 0 ? 0 : G * (cos(A) - Y) / A"}},
      {"airy_ai",             Floats, airy_ai,          {kUnknown}},
      {"chebyshev_t",         Floats, chebyshev_t,      {"G * trunc(B) * chebyshev_u(A, trunc(B) - 1)"}},
      {"chebyshev_u",         Floats, chebyshev_u,      {kUnknown}},
      {"chebyshev_v",         Floats, chebyshev_v,      {kUnknown}},
      {"chebyshev_w",         Floats, chebyshev_w,      {kUnknown}},
  };
  // clang-format on
  return table;
}

}  // namespace pumice::ops
