#include "operators/quantization.h"

#include "operators/table.h"
#include "ops/elementwise/formulas.h"
#include "ops/reductions/reduction.h"

namespace pumice::onnx {
namespace {

/// That of its elements, even if they have 4 bits.
Dims shape_of_codes(const Call& call, size_t index) {
  const Operand& input = call.node.inputs[index];
  return input.has_nibbles ? input.constant_shape() : call.shape(index);
}

/// The element of an input at a row-major position.
Value element_at(const Call& call, Expression& at, size_t index, Value position) {
  const View flat = call.reshape(call[index], {call.shape(index).product()});
  if (call.node.inputs[index].has_nibbles) return read_nibble(at, flat, position);
  return at.read(flat.select(0, 0), {.shift = position, .bounds = flat.span()});
}

/// A scale or zero point. It is one number, or has one for each step along the node's axis, or one for each
/// block along it. Zero if absent.
Value parameter(const Call& call, Expression& at, size_t index) {
  if (!call.has(index)) return 0;
  const bool has_nibbles = call.node.inputs[index].has_nibbles;
  const Dims given = shape_of_codes(call, index);
  if (given.product() == 1)
    return has_nibbles ? element_at(call, at, index, at.constant(0, DType::I32)) : call.read(at, index);
  const Dims whole = shape_of_codes(call, 0);
  const int dim = dim_of(call.node.find<int64_t>("axis").value_or(1), whole.size());
  const int64_t block = call.node.find<int64_t>("block_size").value_or(0);
  Dims wanted = block > 0 ? whole : Dims{whole[dim]};
  if (block > 0) wanted[dim] = ceil_div(whole[dim], block);
  if (given != wanted) {
    fail("'{}' is not quantised {}: expected '{}' to have shape {}, but it has {}", call.node.inputs[0].name,
         block > 0 ? fmt::format("in blocks of {}", block) : "by channel", call.node.inputs[index].name,
         to_string(wanted), to_string(given));
  }
  if (block <= 0) {
    return has_nibbles ? element_at(call, at, index, at.coordinate(dim))
                       : at.read(padded_to_rank(call[index], whole.size() - dim));
  }
  const View positions = View::positions(wanted);
  const Value first = at.read(positions.slice(dim, 0, 1));
  const Value number = at.coordinate(dim) / block;
  return element_at(call, at, index, first + number * at.extent(positions.strides[dim]));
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
  const Dims shape = shape_of_codes(call, 0);
  return call.map(shape, [&](Expression& at) {
    const Value x = call.node.inputs[0].has_nibbles ? element_at(call, at, 0, at.read(View::positions(shape)))
                                                    : call.read(at, 0);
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
    at.write(zero, quantized(-lowest, step, 0, DType::U8));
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
    return quantized(element, step, at.read(zero), DType::U8);
  });
  return {out, scale, zero};
}

Value read_nibble(Expression& at, const View& bytes, Value position) {
  const auto shifted = [](Value x, Value count) {
    return Expression::apply(graph::Op::ShiftRight, {x, count});
  };
  const Value byte = at.read(bytes.select(0, 0), {.shift = shifted(position, 1), .bounds = bytes.span()});
  const Value code = shifted(byte, (position & 1).to(DType::I32) * 4) & 15;
  return bytes.dtype == DType::I8 ? code - (code & 8) * 2 : code;
}

Table quantization_operators() {
  const Operator decode{.run = dequantize, .check = check_quantization, .takes_nibbles = true};
  const Operator encode{quantize, check_quantization};
  return {
      {"DequantizeLinear", decode},
      {"DynamicQuantizeLinear", {dynamic_quantization}},
      {"QuantizeLinear", encode},
      {"com.microsoft.DequantizeLinear", decode},
      {"com.microsoft.QuantizeLinear", encode},
  };
}

}  // namespace pumice::onnx
