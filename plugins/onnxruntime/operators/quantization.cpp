#include "operators/products.h"
#include "operators/table.h"
#include "ops/formulas.h"
#include "ops/reduction.h"

namespace pumice::onnx {
namespace {

/// A scale or zero point, which is one number or has one for each step along the node's axis. Zero if absent.
Value parameter(const Call& call, Expression& at, size_t index) {
  if (!call.has(index)) return 0;
  if (call.shape(index).product() == 1) return call.read(at, index);
  const int rank = call.shape(0).size();
  const int dim = dim_of(call.node.find<int64_t>("axis").value_or(1), rank);
  ops::require_shape(call.node.type, "a scale or zero point", call[index], {call.shape(0)[dim]});
  return at.read(padded_to_rank(call[index], rank - dim));
}

Value nearest_whole(Value x) { return Expression::apply(graph::Op::Round, {x}); }

Value quantized(Value x, Value scale, Value zero, DType dtype) {
  const auto [lowest, highest] = range_of(dtype);
  return ops::clamp(nearest_whole((x / scale).to(scale.type())) + zero, lowest, highest);
}

View quantize(const Call& call) {
  return call.map(call.shape(0), [&](Expression& at) {
    const Value x = call.read(at, 0);
    const Value scale = parameter(call, at, 1);
    return quantized(x, scale, parameter(call, at, 2), call.node.outputs[0].dtype);
  });
}

View dequantize(const Call& call) {
  return call.map(call.shape(0), [&](Expression& at) {
    const Value x = call.read(at, 0);
    const Value centred = x - parameter(call, at, 2);
    return centred * parameter(call, at, 1);
  });
}

void check_quantization(const Node& node) {
  require<Unsupported>(!node.flag("block_size"), "it has a scale for each block");
  require<Unsupported>(!node.flag("precision"), "it sets its own precision");
  require<Unsupported>(node.type != "QuantizeLinear" || node.inputs[1].dtype == DType::F32,
                       "it does not divide in float32");
}

Results quantize_dynamically(const Call& call) {
  const View x = call[0];
  const View scale = ops::empty(call.stream, DType::F32, {});
  const View zero = ops::empty(call.stream, DType::U8, {});
  const auto load = [&](Expression& at) {
    const Value element = at.read(x);
    at.yield(element);
    at.yield(element);
  };
  const auto finish = [&](Expression& at) {
    const Value lowest = min(at.given(0, x.dtype), 0);
    const Value highest = max(at.given(1, x.dtype), 0);
    const Value step = where(highest == lowest, 1, (highest - lowest) / 255);
    at.write(scale, step);
    at.write(zero, quantized(-lowest, step, 0, DType::U8));
  };
  ops::reduce(call.stream, {call.node.type,
                            x,
                            Dims::range(0, x.rank()),
                            {graph::Reducer::Min, graph::Reducer::Max},
                            load,
                            finish});
  const View out = call.map(x.shape, [&](Expression& at) {
    const Value element = at.read(x);
    const Value step = at.read(scale);
    return quantized(element, step, at.read(zero), DType::U8);
  });
  return {out, scale, zero};
}

View integer_product(const Call& call) {
  const auto centred = [&](size_t index) {
    std::optional<View> zero = call.optional(index + 2);
    // A vector has a number for each row of the first operand, or each column of the second.
    if (zero && index == 0 && zero->rank() == 1 && call.shape(0).size() > 1) zero = zero->repeat(1, 1);
    return call.map(call.shape(index), [&](Expression& at) {
      const Value element = call.read(at, index);
      return zero ? element - at.read(*zero) : element;
    });
  };
  const View a = centred(0);
  return matrix_product(call, a, centred(1));
}

}  // namespace

Table quantization_operators() {
  return {
      {"DequantizeLinear", {dequantize, check_quantization}},
      {"DynamicQuantizeLinear", {quantize_dynamically}},
      {"MatMulInteger", {integer_product}},
      {"QuantizeLinear", {quantize, check_quantization}},
  };
}

}  // namespace pumice::onnx
