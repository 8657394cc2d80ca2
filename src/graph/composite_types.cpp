// The types that kernels lack: complex numbers are pairs of floats, and unsigned integers borrow signed ones.

#include "base/check.h"
#include "graph/expression.h"

namespace pumice::graph {
namespace {

/// Smith's method, which divides by the larger part first so that nothing overflows on the way.
Value divide(Value a, Value b) {
  const Value real_leads = abs(b.real()) >= abs(b.imag());
  const Value large = where(real_leads, b.real(), b.imag());
  const Value small = where(real_leads, b.imag(), b.real());
  const Value p = where(real_leads, a.real(), a.imag());
  const Value q = where(real_leads, a.imag(), a.real());
  const Value is_zero = large == 0;
  const Value ratio = small / large;
  const Value size = where(is_zero, 0, large + small * ratio);
  const Value real = where(is_zero, p, p + q * ratio) / size;
  const Value imaginary = where(is_zero, q, q - p * ratio) / size;
  return complex(real, where(real_leads, imaginary, -imaginary));
}

Value multiply(Value a, Value b) {
  if (!is_complex(a.type())) std::swap(a, b);
  const Value real = a.real() * b.real();
  const Value imaginary = a.imag() * b.real();
  if (!is_complex(b.type())) return complex(real, imaginary);
  const Value whole_real = real - a.imag() * b.imag();
  return complex(whole_real, imaginary + a.real() * b.imag());
}

Reach reach_of_parts(const Reach& reach) {
  return {reach.guard, reach.shift ? std::optional(*reach.shift * 2) : std::nullopt, reach.bounds};
}

// These take the int64s that hold uint64s.

/// Has the unsigned order as its signed one.
Value ordered(Value x) { return Expression::apply(Op::Xor, {x, INT64_MIN}); }

Value halved(Value x) { return Expression::apply(Op::ShiftRight, {x, 1}) & INT64_MAX; }

Value unsigned_quotient(Value a, Value b) {
  // Half of `a` is positive, and twice its quotient is at most 1 short.
  const Value estimate = where(b < 0, 0, halved(a) / b * 2);
  const Value rest = ordered(a - estimate * b);
  return estimate + ((b != 0) & (ordered(b) <= rest));
}

}  // namespace

Value Expression::complex(Value real, Value imaginary) {
  Expression& self = owner_of({real, imaginary});
  const DType common = std::max(common_type({real, imaginary}), DType::F32);
  const bool are_halves = real.type() == DType::F16 && imaginary.type() == DType::F16;
  Value pair = self.cast(real, are_halves ? DType::F16 : common);
  pair.imaginary_ = self.cast(imaginary, pair.type()).id_;
  return pair;
}

Value Expression::apply_to_complex(Op op, Value a, Value b) {
  const auto by_parts = [&](Op each, Value second_real, Value second_imaginary) {
    const Value real = apply(each, {a.real(), second_real});
    return std::pair(real, apply(each, {a.imag(), second_imaginary}));
  };
  if (op == Op::Multiply) return multiply(a, b);
  if (op == Op::Divide && is_complex(b.type()))
    return divide(owner_of({a, b}).cast(a, common_type({a, b})), b);
  if (op == Op::Divide) return std::apply(complex, by_parts(op, b, b));
  if (op == Op::Negate) return std::apply(complex, by_parts(Op::Multiply, -1, -1));
  if (op == Op::Add || op == Op::Subtract) return std::apply(complex, by_parts(op, b.real(), b.imag()));
  require<Unsupported>(op == Op::Equal || op == Op::NotEqual, "{} takes no complex numbers",
                       operation(op).name);
  const auto [real, imaginary] = by_parts(op, b.real(), b.imag());
  return (op == Op::Equal ? real & imaginary : real | imaginary) != 0;
}

Value Expression::with_sign(Value value, bool is_unsigned) {
  value.is_unsigned_ = is_unsigned;
  return value;
}

Value Expression::apply_to_unsigned(Op op, Value a, Value b) {
  Expression& self = owner_of({a, b});
  const Operation& row = operation(op);
  const DType type = row.takes == Takes::Floats ? DType::F32 : DType::I64;
  a = self.cast(a, type);
  if (row.arity == 2) b = self.cast(b, type);
  const auto result = [&] {
    if (op == Op::Absolute) return a;
    if (op == Op::Divide) return unsigned_quotient(a, b);
    if (op == Op::Modulo) return where(b == 0, 0, a - unsigned_quotient(a, b) * b);
    if (op == Op::ShiftRight) return where(b == 0, a, apply(op, {halved(a), max(b - 1, 0)}));
    if (op != Op::Less && op != Op::LessEqual && op != Op::Maximum && op != Op::Minimum)
      return row.arity == 1 ? apply(op, {a}) : apply(op, {a, b});
    const Value compared = apply(op, {ordered(a), ordered(b)});
    return row.gives == Gives::Bool ? compared : ordered(compared);
  }();
  return with_sign(result, result.type() == DType::I64);
}

Value Expression::cast_composite(Value value, DType type) {
  constexpr double kTopBit = 0x1p63;
  if (is_complex(type)) {
    const Value real = cast(value.real(), real_type(type));
    return complex(real, cast(value.imag(), real_type(type)));
  }
  if (is_complex(value.type())) return type == DType::Bool ? value != 0 : cast(value.real(), type);
  if (type == DType::U16) return cast(value, DType::I32) & UINT16_MAX;
  if (type == DType::U32) return cast(value, DType::I64) & int64_t{UINT32_MAX};
  if (type == DType::U64 && is_float(value.type())) {
    const Value is_high = value >= kTopBit;
    const Value low = cast(select(is_high, value - kTopBit, value), DType::I64);
    return with_sign(select(is_high, ordered(low), low), true);
  }
  if (type == DType::U64) return with_sign(cast(value, DType::I64), true);

  const Value bits = with_sign(value, false);
  if (!is_float(type)) return cast(bits, type);
  // The lowest bit stays, because it may break a tie.
  const Value half = cast(halved(bits) | (bits & 1), arithmetic_type(type));
  const Value whole = cast(bits, arithmetic_type(type));
  return cast(select(bits < 0, half * 2, whole), type);
}

void Expression::mark_parts(const View& whole) {
  for (Access& access : std::span(port_.accesses).last(2)) {
    access.is_part = true;
    if (!access.roams && port_.shape.product() > 0) access.range = whole.span();
  }
}

Value Expression::read_composite(const View& view, const Reach& reach) {
  if (!is_complex(view.dtype))
    return cast(read({view.storage, stored_type(view.dtype), view.offset, view.shape, view.strides}, reach),
                view.dtype);
  const Reach doubled = reach_of_parts(reach);
  const Value real = read(view.part(0), doubled);
  const Value imaginary = read(view.part(1), doubled);
  mark_parts(view);
  return complex(real, imaginary);
}

void Expression::write_composite(const View& view, Value value, const Reach& reach) {
  const Value converted = cast(value, view.dtype);
  if (!is_complex(view.dtype))
    return write({view.storage, stored_type(view.dtype), view.offset, view.shape, view.strides}, converted,
                 reach);
  const Reach doubled = reach_of_parts(reach);
  write(view.part(0), converted.real(), doubled);
  write(view.part(1), converted.imag(), doubled);
  mark_parts(view);
}

}  // namespace pumice::graph
