#include "ops/windows/convolution.h"

#include <numeric>
#include <vector>

#include "base/check.h"
#include "ops/windows/correlation.h"

namespace pumice::ops {
namespace {

constexpr std::string_view kConvolution = "convolution";

/// Checks the three tensors of any pass, and gives their groups a dimension.
Correlation grouped(std::string_view name, const Convolution& convolution, const View& input,
                    const View& weight, const View& output) {
  Dims shape = convolution.output_shape(input.shape, weight.shape);
  for (int dim = 2; convolution.may_crop && dim < std::min(shape.size(), output.rank()); ++dim) {
    shape[dim] = std::min(shape[dim], output.shape[dim]);
  }
  require_shape(name, "the output", output, shape);
  for (const View* other : {&input, &output}) {
    require(other->dtype == weight.dtype, "{}: input type ({}) and weight type ({}) should be the same", name,
            name_of(other->dtype), name_of(weight.dtype));
  }
  require(weight.dtype != DType::Bool, "{}: expected numbers, but got bool", name);
  const int64_t groups = convolution.groups;
  return {name, convolution.sliding, input.split(1, groups), weight.split(0, groups),
          output.split(1, groups)};
}

/// `bias`, shaped to broadcast to `result`, which is (batch, group, channel, ...).
std::optional<View> broadcast_bias(const std::optional<View>& bias, const View& result) {
  if (!bias) return std::nullopt;
  require_shape(kConvolution, "the bias", *bias, {result.shape[1] * result.shape[2]});
  require(bias->dtype == result.dtype, "{}: input type ({}) and bias type ({}) should be the same",
          kConvolution, name_of(result.dtype), name_of(bias->dtype));
  View shaped = bias->split(0, result.shape[1]);
  while (shaped.rank() < result.rank() - 1) shaped = shaped.repeat(shaped.rank(), 1);
  return shaped;
}

/// Along one axis, the input positions `first`, `first + stride` and so on are reached by the same
/// subset of taps. Their gradient is a plain correlation of the output's with those taps, reversed.
/// Splitting each correlation so spares a strided convolution from multiplying mostly zeros.
///
/// Sets `has_gaps` if no tap reaches some positions.
std::vector<Correlation> split_into_phases(const std::vector<Correlation>& wholes, const Sliding& forward,
                                           int axis, bool& has_gaps) {
  const int dim = 3 + axis;
  const int64_t stride = forward.stride[axis];
  const int64_t dilation = forward.dilation[axis];
  const int64_t common = std::gcd(stride, dilation);
  std::vector<Correlation> phases;
  for (const Correlation& whole : wholes) {
    const int64_t size = whole.output.shape[dim];
    const int64_t taps = whole.filter.shape[dim];
    for (int64_t first = 0; first < std::min(stride, size); ++first) {
      const int64_t padded = first + forward.padding[axis];
      int64_t last_tap = taps - 1;
      while (last_tap >= 0 && (padded - last_tap * dilation) % stride != 0) --last_tap;
      if (last_tap < 0) {
        has_gaps = true;
        continue;
      }
      const int64_t tap_step = stride / common;
      Correlation& phase = phases.emplace_back(whole);
      phase.output = whole.output.slice(dim, first, ceil_div(size - first, stride), stride);
      phase.filter = whole.filter.slice(dim, last_tap, last_tap / tap_step + 1, -tap_step);
      phase.sliding.stride[axis] = 1;
      phase.sliding.dilation[axis] = dilation / common;
      phase.sliding.padding[axis] = (last_tap * dilation - padded) / stride;
    }
  }
  return phases;
}

}  // namespace

Dims Convolution::output_shape(const Dims& input, const Dims& weight) const {
  const int rank = weight.size() - 2;
  if (rank < 1 || rank > 3 || input.size() != weight.size()) {
    fail("{}: expected an input and a weight of the same rank, from 3 to 5, but got shapes {} and {}",
         kConvolution, to_string(input), to_string(weight));
  }
  sliding.check(kConvolution, rank);
  if (groups < 1 || weight[0] % groups != 0 || input[1] != weight[1] * groups) {
    fail("{}: with groups={}, a weight of shape {} does not fit an input of shape {}", kConvolution, groups,
         to_string(weight), to_string(input));
  }
  const Dims& after = end_padding.empty() ? sliding.padding : end_padding;
  Dims shape{input[0], weight[0]};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t padded = input[2 + axis] + sliding.padding[axis] + after[axis];
    const int64_t extent = (weight[2 + axis] - 1) * sliding.dilation[axis] + 1;
    require(extent >= 1 && extent <= padded, "{}: a filter that spans {} does not fit a padded input of {}",
            kConvolution, extent, padded);
    shape.push_back((padded - extent) / sliding.stride[axis] + 1);
  }
  return shape;
}

void convolution(Stream& stream, const Convolution& convolution, const View& out, const View& input,
                 const View& weight, const std::optional<View>& bias) {
  View rounded = out;
  if (out.dtype == arithmetic_type(weight.dtype)) rounded.dtype = weight.dtype;
  Correlation correlation = grouped(kConvolution, convolution, input, weight, rounded);
  const std::optional<View> shaped_bias = broadcast_bias(bias, correlation.output);
  correlation.output.dtype = out.dtype;
  correlate(stream, correlation, shaped_bias, convolution.precision,
            convolution.is_differentiated ? Rounding::AsPlainSum : Rounding::MayGrow);
}

void convolution_input_gradient(Stream& stream, const Convolution& convolution, const View& input_gradient,
                                const View& output_gradient, const View& weight,
                                const std::optional<View>& bias) {
  const auto [name, sliding, input, filter, output] =
      grouped("convolution_input_gradient", convolution, input_gradient, weight, output_gradient);
  const std::optional<View> shaped_bias = broadcast_bias(bias, input);

  std::vector<Correlation> phases{{name, sliding, output, filter.transpose(1, 2), input}};
  bool has_gaps = false;
  for (int axis = 0; axis < sliding.rank(); ++axis)
    phases = split_into_phases(phases, sliding, axis, has_gaps);
  if (has_gaps && shaped_bias) copy(stream, input, *shaped_bias);
  if (has_gaps && !shaped_bias) fill(stream, input, 0);
  for (const Correlation& phase : phases)
    correlate(stream, phase, shaped_bias, convolution.precision, Rounding::MayGrow, input.span());
}

void convolution_weight_gradient(Stream& stream, const Convolution& convolution, const View& weight_gradient,
                                 const View& output_gradient, const View& input) {
  correlate_into_filter(
      stream, grouped("convolution_weight_gradient", convolution, input, weight_gradient, output_gradient),
      convolution.precision);
}

}  // namespace pumice::ops
