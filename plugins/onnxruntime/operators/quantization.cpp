#include "operators/quantization.h"

#include "operators/casts.h"
#include "operators/table.h"
#include "ops/elementwise/formulas.h"
#include "ops/reductions/reduction.h"

namespace pumice::onnx {
namespace {

/// A scale or zero point. It is one number, or has one for each step along the node's axis, or one for each
/// block along it. Zero if absent.
Value parameter(const Call& call, Expression& at, size_t index) {
  if (!call.has(index)) return 0;
  const Operand& operand = call.node.inputs[index];
  const Dims& given = call.shape(index);
  if (given.product() == 1) return number_of(operand, call.read(at, index));
  const Dims& whole = call.shape(0);
  const int dim = dim_of(call.node.find<int64_t>("axis").value_or(1), whole.size());
  const int64_t block = call.node.find<int64_t>("block_size").value_or(0);
  Dims wanted = block > 0 ? whole : Dims{whole[dim]};
  if (block > 0) wanted[dim] = ceil_div(whole[dim], block);
  if (given != wanted) {
    fail("'{}' is not quantised {}: expected '{}' to have shape {}, but it has {}", call.node.inputs[0].name,
         block > 0 ? fmt::format("in blocks of {}", block) : "by channel", call.node.inputs[index].name,
         to_string(wanted), to_string(given));
  }
  if (block <= 0) return number_of(operand, at.read(padded_to_rank(call[index], whole.size() - dim)));
  const View blocks = call[index];
  const Value number = at.coordinate(dim) / block;
  return number_of(operand, at.read(blocks.slice(dim, 0, 1),
                                    {.shift = number * at.stride(blocks, dim), .bounds = blocks.span()}));
}

Value nearest_whole(Value x) { return Expression::apply(graph::Op::Round, {x}); }

Value quantized(Value x, Value scale, Value zero, std::pair<int, int> range) {
  return ops::clamp(nearest_whole((x / scale).to(scale.type())) + zero, range.first, range.second);
}

std::pair<int, int> range_of_codes(const Operand& codes) {
  if (!codes.coding) return range_of(codes.dtype);
  const int count = 1 << codes.coding->bits;
  return codes.dtype == DType::U8 ? std::pair(0, count - 1) : std::pair(-count / 2, count / 2 - 1);
}

View quantize(const Call& call) {
  const Operand& codes = call.node.outputs[0];
  return call.map(call.shape(0), [&](Expression& at) {
    const Value x = call.read(at, 0);
    const Value scale = parameter(call, at, 1);
    const Value zero = parameter(call, at, 2);
    if (codes.coding && codes.coding->format) return element_for(call.node, x / scale + zero);
    return quantized(x, scale, zero, range_of_codes(codes));
  });
}

View dequantize(const Call& call) {
  return call.map(call.shape(0), [&](Expression& at) {
    const Value x = number_of(call.node.inputs[0], call.read(at, 0));
    const Value centred = x - parameter(call, at, 2);
    return centred * parameter(call, at, 1);
  });
}

void check_quantization(const Node& node) {
  require<Unsupported>(!node.flag("precision"), "it sets its own precision");
  require<Unsupported>(node.type != "QuantizeLinear" || node.inputs[1].dtype == DType::F32,
                       "it does not divide in float32");
}

Results dynamic_quantization(const Call& call) {
  const auto [codes, scale, zero] = quantize_dynamically(call, call[0]);
  return {codes, scale, zero};
}

}  // namespace

std::array<View, 3> quantize_dynamically(const Call& call, const View& x) {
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
    at.write(zero, quantized(-lowest, step, 0, range_of(DType::U8)));
  };
  ops::reduce(call.stream, {call.node.type,
                            x,
                            Dims::range(0, x.rank()),
                            {graph::Reducer::Min, graph::Reducer::Max},
                            load,
                            finish});
  const View out = ops::empty(call.stream, DType::U8, x.shape);
  call.write(out, [&](Expression& at) {
    const Value element = at.read(x);
    const Value step = at.read(scale);
    return quantized(element, step, at.read(zero), range_of(DType::U8));
  });
  return {out, scale, zero};
}

Table quantization_operators() {
  const Operator decode = for_any_type({dequantize, check_quantization});
  const Operator encode = for_any_type({quantize, check_quantization});
  return {
      {"DequantizeLinear", decode},
      {"DynamicQuantizeLinear", {dynamic_quantization}},
      {"QuantizeLinear", encode},
      {"com.microsoft.DequantizeLinear", decode},
      {"com.microsoft.QuantizeLinear", encode},
  };
}

}  // namespace pumice::onnx
