#include "ops/products/matmul.h"

#include "base/check.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {
namespace {

graph::Port build_port(const Axes& axes, const std::function<void(Expression&)>& body) {
  return Expression::build(axes.shape, axes.batch + axes.first + axes.second,
                           {axes.batch.size(), axes.first.size(), axes.second.size()}, body);
}

Value scaled(Expression& at, Value value, Scalar factor) {
  return factor.is(1) ? value : value * at.argument(factor, value.type());
}

/// With one row or one column, a tile would be nearly empty. The matrix is read once, as in a reduction.
void multiply_by_vector(Stream& stream, std::string_view name, const View& out, const View& a, const View& b,
                        const std::function<void(Expression&, Value)>& store) {
  // As (..., m, n, k).
  const int depth = out.rank();
  const Dims shape = out.shape + Dims{a.shape.back()};
  const View rows = a.repeat(a.rank() - 1, 1).expand(shape);
  const View columns = b.transpose(b.rank() - 2, b.rank() - 1).repeat(b.rank() - 2, 1).expand(shape);
  const ByParts parts{a.dtype};
  const auto load = [&](Expression& at) {
    const Value first = at.read(rows);
    parts.yield(at, first * at.read(columns));
  };
  reduce(stream, {name,
                  b.shape.back() == 1 ? rows : columns,
                  {depth},
                  parts.reducers(Reducer::Sum),
                  load,
                  [&](Expression& at) { store(at, parts.given(at)); }});
}

/// One real product, in which each element of `b` is the 2×2 matrix that multiplies by it.
void multiply_as_reals(Stream& stream, std::string_view name, const View& out, const View& a, const View& b,
                       Precision precision) {
  const int row = out.rank() - 2;
  const Dims batches = out.shape.slice(0, row);
  const Dims batch = Dims::range(0, row);
  const View left = a.parts().expand(batches + a.shape.from(a.rank() - 2) + Dims{2});
  // As (..., k, part of a, n, part of the result).
  const View right = b.expand(batches + b.shape.from(b.rank() - 2)).repeat(row + 1, 2).repeat(row + 3, 2);
  const auto load_right = [&](Expression& at) {
    const Value factor = at.read(right);
    const Value turn = at.coordinate(row + 3) - at.coordinate(row + 1);
    return where(turn == 0, factor.real(), factor.imag() * turn);
  };
  contract(stream, {name,
                    real_type(a.dtype),
                    {left.shape, batch, {row}, {row + 1, row + 2}},
                    [&](Expression& at) { return at.read(left); },
                    {right.shape, batch, {row + 2, row + 3}, {row, row + 1}},
                    load_right,
                    {out.parts().shape, batch, {row}, {row + 1, row + 2}},
                    [&](Expression& at, Value sum) { at.write(out.parts(), sum); },
                    precision});
}

}  // namespace

void contract(Stream& stream, const Contraction& contraction) {
  const DType type = arithmetic_type(contraction.type);
  if (contraction.a.shape.pick(contraction.a.second).product() == 0) {
    for_each(stream, contraction.name, View::positions(contraction.c.shape),
             [&](Expression& element) { contraction.store(element, element.constant(0, type)); });
    return;
  }
  stream.enqueue(make_node(
      contraction.name, graph::Matmul{may_round(contraction.precision)},
      build_port(contraction.a,
                 [&](Expression& at) { at.yield(contraction.load_a(at).to(contraction.type)); }),
      build_port(contraction.b,
                 [&](Expression& at) { at.yield(contraction.load_b(at).to(contraction.type)); }),
      build_port(contraction.c, [&](Expression& at) { contraction.store(at, at.given(0, type)); })));
}

void matmul(Stream& stream, std::string_view name, const View& out, const View& a, const View& b,
            const std::optional<Accumulate>& accumulate, Precision precision) {
  if (a.rank() < 2 || b.rank() < 2 || out.rank() < 2 || a.shape.back() != b.shape[b.rank() - 2]) {
    fail("{}: shapes {} and {} cannot be multiplied", name, to_string(a.shape), to_string(b.shape));
  }
  require(a.dtype == b.dtype, "{}: expected both operands to have the same dtype, but got {} and {}", name,
          name_of(a.dtype), name_of(b.dtype));
  require(a.dtype != DType::Bool, "{}: expected numbers, but got bool", name);
  const int64_t m = a.shape[a.rank() - 2];
  const int64_t k = a.shape.back();
  const int64_t n = b.shape.back();
  const int row = out.rank() - 2;
  const Dims batches = out.shape.slice(0, row);
  require_shape(name, "the output", out, batches + Dims{m, n});

  const bool has_vector = m == 1 || n == 1;
  // A reduction's store keeps the dimension that it sums.
  const auto fitted = [&](const View& view) { return has_vector ? view.repeat(view.rank(), 1) : view; };
  const auto store = [&](Expression& at, Value sum) {
    if (accumulate) sum = scaled(at, sum, accumulate->scale);
    if (accumulate && !accumulate->weight.is(0)) {
      sum = sum + scaled(at, at.read(fitted(accumulate->addend)), accumulate->weight);
    }
    at.write(fitted(out), sum);
  };
  if (has_vector) {
    multiply_by_vector(stream, name, out, a, b, store);
    return;
  }
  if (is_complex(a.dtype)) {
    if (!accumulate && is_complex(out.dtype)) return multiply_as_reals(stream, name, out, a, b, precision);
    const View product = empty(stream, arithmetic_type(a.dtype), out.shape);
    multiply_as_reals(stream, name, product, a, b, precision);
    return for_each(stream, name, out, [&](Expression& at) { store(at, at.read(product)); });
  }
  const Dims batch = Dims::range(0, row);
  contract(stream, {name,
                    a.dtype,
                    {batches + Dims{m, k}, batch, {row}, {row + 1}},
                    [&](Expression& at) { return at.read(a); },
                    {batches + Dims{k, n}, batch, {row + 1}, {row}},
                    [&](Expression& at) { return at.read(b); },
                    {out.shape, batch, {row}, {row + 1}},
                    store,
                    precision});
}

}  // namespace pumice::ops
