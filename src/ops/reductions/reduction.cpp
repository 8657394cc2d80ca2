#include "ops/reductions/reduction.h"

#include <cmath>

#include "base/check.h"
#include "ops/elementwise/functions.h"

namespace pumice::ops {
namespace {

/// Reduces `before(element)`, and stores `after(result)`.
void fold_with(Stream& stream, std::string_view name, Reducer reducer, const View& out, const View& input,
               const Dims& dims, const std::function<Value(Expression&, Value)>& before,
               const std::function<Value(Expression&, Value)>& after) {
  require_shape(name, "the output", out, reduced_shape(input.shape, dims));
  // The extreme of one element is that element, and a Map fuses better.
  if ((reducer == Reducer::Max || reducer == Reducer::Min) && out.shape == input.shape)
    return map(stream, name, out, [&](Expression& at) { return after(at, before(at, at.read(input))); });
  ByParts parts{out.dtype};
  reduce(stream, {name, input, dims, parts.reducers(reducer),
                  [&](Expression& element) {
                    const Value value = before(element, element.read(input));
                    parts.type = value.type();
                    parts.yield(element, value);
                  },
                  [&](Expression& row) { row.write(out, after(row, parts.given(row))); }});
}

Value unchanged(Expression& /*expression*/, Value value) { return value; }
Value is_nonzero(Expression& /*expression*/, Value value) { return value != 0; }

void require_elements(std::string_view name, const View& input, const Dims& dims) {
  if (input.shape.pick(dims).product() == 0 && reduced_shape(input.shape, dims).product() > 0) {
    fail("{}: dimensions {} of shape {} hold no element to choose", name, to_string(dims),
         to_string(input.shape));
  }
}

/// No reducer multiplies complex numbers, so each node multiplies a few, until one is left.
void multiply_complex(Stream& stream, std::string_view name, const View& out, const View& input,
                      const Dims& dims) {
  constexpr int64_t kFactors = 8;
  View rest = input;
  for (const int64_t dim : dims) {
    while (rest.shape[dim] > 1) {
      const int64_t size = rest.shape[dim];
      Dims shape = rest.shape;
      shape[dim] = ceil_div(size, kFactors);
      const View products = empty(stream, arithmetic_type(out.dtype), shape);
      map(stream, name, products, [&](Expression& at) {
        Value product = at.read(rest.slice(dim, 0, shape[dim])).to(out.dtype);
        for (int64_t first = shape[dim]; first < size; first += shape[dim]) {
          const Value exists = at.coordinate(dim) < at.extent(size - first);
          const Value factor = at.read(rest.slice(dim, first, shape[dim]), {exists}).to(out.dtype);
          product = where(exists, product * factor, product);
        }
        return product;
      });
      rest = products;
    }
  }
  input.numel() == 0 ? fill(stream, out, 1) : copy(stream, out, rest);
}

}  // namespace

void ByParts::yield(Expression& at, Value value) const {
  at.yield(value.real());
  if (is_complex(type)) at.yield(value.imag());
}

Value ByParts::given(Expression& at, int number, int count) const {
  const Value real = at.given(number, real_type(type));
  return is_complex(type) ? complex(real, at.given(count + number, real_type(type))) : real;
}

Dims reduced_shape(Dims shape, const Dims& dims) {
  for (const int64_t dim : dims) shape[dim] = 1;
  return shape;
}

void reduce(Stream& stream, const Reduction& reduction) {
  const Dims& shape = reduction.like.shape;
  const Dims memory_order = reduction.like.memory_order();
  Dims rows;
  Dims columns;
  for (const int64_t dim : memory_order) (reduction.dims.contains(dim) ? columns : rows).push_back(dim);
  const Dims order = rows + columns;
  const Dims axis_ranks{rows.size(), columns.size()};
  const bool along_rows = shape.pick(rows).product() == 1 || reduction.dims.contains(memory_order.back());

  graph::Port load = Expression::build(shape, order, axis_ranks, reduction.load);
  graph::Port finish =
      Expression::build(reduced_shape(shape, reduction.dims), order, {order.size()}, reduction.finish);
  graph::Node node = make_node(reduction.name, graph::Reduce{reduction.reducers, along_rows}, std::move(load),
                               std::move(finish));
  if (reduction.revisit) node.ports.push_back(Expression::build(shape, order, axis_ranks, reduction.revisit));
  stream.enqueue(std::move(node));
}

void fold(Stream& stream, std::string_view name, Reducer reducer, const View& out, const View& input,
          const Dims& dims) {
  if (reducer == Reducer::Max || reducer == Reducer::Min) {
    require(!is_complex(input.dtype), "{}: complex numbers have no order", name);
    require_elements(name, input, dims);
  }
  if (reducer == Reducer::Product && is_complex(out.dtype))
    return multiply_complex(stream, name, out, input, dims);
  const auto convert = [&](Expression& /*element*/, Value x) { return x.to(out.dtype); };
  fold_with(stream, name, reducer, out, input, dims, convert, unchanged);
}

void mean(Stream& stream, const View& out, const View& input, const Dims& dims) {
  fold_with(
      stream, "mean", Reducer::Sum, out, input, dims,
      [&](Expression& /*element*/, Value x) { return x.to(arithmetic_type(out.dtype)); },
      [&](Expression& row, Value sum) {
        return sum / row.argument(input.shape.pick(dims).product(), out.dtype);
      });
}

void any(Stream& stream, const View& out, const View& input, const Dims& dims) {
  fold_with(stream, "any", Reducer::Max, out, input, dims, is_nonzero,
            [](Expression& /*row*/, Value most) { return most > 0; });
}

void all(Stream& stream, const View& out, const View& input, const Dims& dims) {
  fold_with(stream, "all", Reducer::Min, out, input, dims, is_nonzero, is_nonzero);
}

void vector_norm(Stream& stream, const View& out, const View& input, const Dims& dims, double order) {
  const auto term = [&](Expression& element, Value x) {
    const DType type = arithmetic_type(out.dtype);
    x = x.to(is_complex(x.type()) ? complex_type(type) : type);
    if (order == 2) return (x * conj(x)).real();
    const Value size = function("abs")({x});
    if (order == 0) return (size != 0).to(size.type());
    if (order == 1 || std::isinf(order)) return size;
    return pow(size, element.argument(order, size.type()));
  };
  const auto root = [&](Expression& row, Value total) {
    if (order == 0 || order == 1 || std::isinf(order)) return total;
    return order == 2 ? sqrt(total) : pow(total, row.argument(1 / order, total.type()));
  };
  const Reducer extreme = order > 0 ? Reducer::Max : Reducer::Min;
  if (std::isinf(order)) require_elements("norm", input, dims);
  fold_with(stream, "norm", std::isinf(order) ? extreme : Reducer::Sum, out, input, dims, term, root);
}

void find_extreme(Stream& stream, std::string_view name, Reducer reducer, const std::optional<View>& values,
                  const View& indices, const View& input, const Dims& dims) {
  require_elements(name, input, dims);
  require_shape(name, "the indices", indices, reduced_shape(input.shape, dims));
  Dims within = Dims::filled(input.rank(), 1);
  for (const int64_t dim : dims) within[dim] = input.shape[dim];
  const View positions = View::positions(within);
  reduce(stream, {name,
                  input,
                  dims,
                  {reducer},
                  [&](Expression& element) {
                    element.yield(element.read(input));
                    element.yield(element.read(positions));
                  },
                  [&](Expression& row) {
                    if (values) row.write(*values, row.given(0, input.dtype));
                    row.write(indices, row.given(1, positions.dtype));
                  }});
}

void variance(Stream& stream, const View& out, const std::optional<View>& mean, const View& input,
              const Dims& dims, Spread spread) {
  const std::string_view name = spread.square_root ? "std" : "var";
  require_shape(name, "the output", out, reduced_shape(input.shape, dims));
  const DType type = arithmetic_type(out.dtype);
  const ByParts parts{is_complex(input.dtype) ? complex_type(type) : type};
  const auto count = static_cast<double>(input.shape.pick(dims).product());
  reduce(stream, {name, input, dims, parts.reducers(Reducer::Moments),
                  [&](Expression& element) { parts.yield(element, element.read(input).to(parts.type)); },
                  [&](Expression& row) {
                    const Value squares = parts.given(row, 1, 2);
                    const Value total = is_complex(parts.type) ? squares.real() + squares.imag() : squares;
                    const Value result = total / row.argument(std::max(count - spread.correction, 0.0), type);
                    row.write(out, spread.square_root ? sqrt(result) : result);
                    if (mean)
                      row.write(*mean, count > 0 ? parts.given(row, 0, 2) : row.constant(NAN, parts.type));
                  }});
}

}  // namespace pumice::ops
