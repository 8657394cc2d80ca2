#include "ops/norms/layer_norm.h"

#include "base/check.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {
namespace {

constexpr std::string_view kLayerNorm = "layer_norm";

/// A saved statistic, shaped to broadcast to the input.
View per_row(const LayerNorm& norm, View statistic) {
  require_shape(kLayerNorm, "a saved statistic", statistic, norm.input.shape.slice(0, norm.first_dim));
  while (statistic.rank() < norm.input.rank()) statistic = statistic.repeat(statistic.rank(), 1);
  return statistic;
}

Value weighted(Expression& at, const LayerNorm& norm, Value value) {
  return norm.weight ? value * at.read(*norm.weight) : value;
}

Value normalised(Expression& at, const LayerNorm& norm) {
  const Value x = at.read(norm.input);
  const Value centred = x - at.read(per_row(norm, norm.mean));
  return centred * at.read(per_row(norm, norm.inverse_deviation));
}

Value row_length(Expression& at, const LayerNorm& norm) {
  return at.argument(norm.input.shape.from(norm.first_dim).product(), norm.input.dtype);
}

}  // namespace

void layer_norm(Stream& stream, const LayerNorm& norm, const std::optional<View>& bias, double epsilon,
                const View& out) {
  require(is_float(norm.input.dtype), "{}: expected floats, but got {}", kLayerNorm,
          name_of(norm.input.dtype));
  require_shape(kLayerNorm, "the output", out, norm.input.shape);
  const DType type = arithmetic_type(norm.input.dtype);
  Reduction reduction{
      kLayerNorm, norm.input, Dims::range(norm.first_dim, norm.input.rank()), {Reducer::Moments}};
  reduction.load = [&](Expression& element) { element.yield(element.read(norm.input)); };
  reduction.finish = [&](Expression& row) {
    const Value mean = row.given(0, type);
    const Value variance = row.given(1, type) / row_length(row, norm);
    const Value scale = 1 / sqrt(variance + row.argument(epsilon, type));
    row.write(per_row(norm, norm.mean), mean);
    row.write(per_row(norm, norm.inverse_deviation), scale);
    row.yield(mean);
    row.yield(scale);
  };
  reduction.revisit = [&](Expression& element) {
    const Value centred = element.read(norm.input) - element.given(0, type);
    const Value scaled = weighted(element, norm, centred * element.given(1, type));
    element.write(out, bias ? scaled + element.read(*bias) : scaled);
  };
  reduce(stream, reduction);
}

void layer_norm_input_gradient(Stream& stream, const LayerNorm& norm, const View& input_gradient,
                               const View& output_gradient) {
  require_shape(kLayerNorm, "the output's gradient", output_gradient, norm.input.shape);
  const DType type = arithmetic_type(norm.input.dtype);
  const auto gradient = [&](Expression& at) { return weighted(at, norm, at.read(output_gradient)).to(type); };
  Reduction reduction{"layer_norm_backward",
                      norm.input,
                      Dims::range(norm.first_dim, norm.input.rank()),
                      {Reducer::Sum, Reducer::Sum}};
  reduction.load = [&](Expression& element) {
    const Value incoming = gradient(element);
    element.yield(incoming);
    element.yield(incoming * normalised(element, norm));
  };
  reduction.finish = [&](Expression& row) {
    const Value length = row_length(row, norm);
    row.yield(row.given(0, type) / length);
    row.yield(row.given(1, type) / length);
  };
  reduction.revisit = [&](Expression& element) {
    const Value centred = gradient(element) - element.given(0, type);
    const Value projected = centred - normalised(element, norm) * element.given(1, type);
    element.write(input_gradient, projected * element.read(per_row(norm, norm.inverse_deviation)));
  };
  reduce(stream, reduction);
}

void layer_norm_parameter_gradients(Stream& stream, const LayerNorm& norm, const View& weight_gradient,
                                    const View& bias_gradient, const View& output_gradient) {
  const DType type = arithmetic_type(norm.input.dtype);
  Reduction reduction{"layer_norm_parameter_gradients", norm.input, {}, {Reducer::Sum, Reducer::Sum}};
  for (int dim = 0; dim < norm.input.rank(); ++dim) {
    if (weight_gradient.shape[dim] == 1) reduction.dims.push_back(dim);
  }
  reduction.load = [&](Expression& element) {
    const Value gradient = element.read(output_gradient).to(type);
    element.yield(gradient * normalised(element, norm));
    element.yield(gradient);
  };
  reduction.finish = [&](Expression& parameter) {
    parameter.write(weight_gradient, parameter.given(0, type));
    parameter.write(bias_gradient, parameter.given(1, type));
  };
  reduce(stream, reduction);
}

}  // namespace pumice::ops
