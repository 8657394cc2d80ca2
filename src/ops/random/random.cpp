#include "ops/random/random.h"

#include <numbers>

#include "base/check.h"

namespace pumice::ops {
namespace {

Value bits32(Expression& at, const Dims& shape, Draw draw) {
  return at.random_bits(at.read(View::positions(shape)), draw.seed, draw.offset);
}

Draw second_of(Draw draw) { return {draw.seed, draw.offset + 1}; }

Value bits64(Expression& at, const Dims& shape, Draw draw) {
  const Value low = bits32(at, shape, draw).to(DType::I64) & 0xffffffff;
  return bits32(at, shape, second_of(draw)).to(DType::I64) * (int64_t{1} << 32) | low;
}

void require_floats(std::string_view name, const View& out) {
  require(is_float(out.dtype), "{}: expected floats, but got {}", name, name_of(out.dtype));
}

}  // namespace

Value random_unit(Expression& at, const Dims& shape, Draw draw, DType type) {
  if (type == DType::F64) return (bits64(at, shape, draw) & ((int64_t{1} << 53) - 1)).to(type) * 0x1p-53;
  return (bits32(at, shape, draw) & ((1 << 24) - 1)).to(type) * 0x1p-24;
}

Value is_kept(Expression& at, const Dims& shape, double probability, Draw draw) {
  const Value unit = random_unit(at, shape, draw);
  return unit >= at.argument(probability, DType::F32);
}

void uniform(Stream& stream, const View& out, double low, double high, Draw draw) {
  if (is_complex(out.dtype)) return uniform(stream, out.parts(), low, high, draw);
  require_floats("uniform", out);
  require(low <= high, "uniform: expected from <= to, but got from={} and to={}", low, high);
  const DType type = arithmetic_type(out.dtype);
  map(stream, "uniform", out, [&](Expression& at) {
    const Value first = at.argument(low, type);
    const Value x =
        (first + random_unit(at, out.shape, draw, type) * at.argument(high - low, type)).to(out.dtype);
    // Rounding can reach the open end.
    return where(x == at.argument(high, type).to(out.dtype), first, x);
  });
}

void normal(Stream& stream, const View& out, double mean, double deviation, Draw draw) {
  require(deviation >= 0, "normal: expected std >= 0, but got {}", deviation);
  // Each part has half of the variance.
  if (is_complex(out.dtype)) return normal(stream, out.parts(), mean, deviation / std::numbers::sqrt2, draw);
  require_floats("normal", out);
  const DType type = arithmetic_type(out.dtype);
  map(stream, "normal", out, [&](Expression& at) {
    // Box and Muller's transform. Both draws are taken in the output's precision.
    const Value radius = sqrt(-2 * log(1 - random_unit(at, out.shape, draw, type)));
    const Value angle = 2 * std::numbers::pi * random_unit(at, out.shape, second_of(draw), type);
    return at.argument(mean, type) + at.argument(deviation, type) * radius * cos(angle);
  });
}

void random_integers(Stream& stream, const View& out, int64_t low, uint64_t count, Draw draw) {
  map(stream, "random", out, [&](Expression& at) {
    const Value bits = bits64(at, out.shape, draw);
    if (count == 0) return bits;
    const Value range = at.argument(count, DType::I64);
    // Past 2^63 the count is negative as an int64, and is taken off at most once.
    const Value step =
        count <= INT64_MAX ? (bits & INT64_MAX) % range : where(within(bits, range), bits, bits - range);
    return at.argument(low, DType::I64) + step;
  });
}

void dropout(Stream& stream, const View& out, const View& kept, const View& input, double probability,
             Draw draw) {
  if (!is_complex(input.dtype)) require_floats("dropout", input);
  require(probability >= 0 && probability <= 1, "dropout: expected a probability from 0 to 1, but got {}",
          probability);
  for_each(stream, "dropout", out, [&](Expression& at) {
    const Value keep = is_kept(at, out.shape, probability, draw);
    at.write(kept, keep);
    at.write(out, at.read(input) * keep * at.argument(dropout_scale(probability), input.dtype));
  });
}

}  // namespace pumice::ops
