// Operators on 8-bit codes, which ONNX Runtime's quantiser writes. Products are exact sums of integers. The
// rest work on the numbers that the codes stand for.

#include "operators/integers.h"

#include "operators/convolution.h"
#include "operators/products.h"
#include "operators/sliding.h"
#include "operators/table.h"
#include "ops/products/matmul.h"
#include "ops/reductions/reduction.h"

namespace pumice::onnx {
namespace {

/// The weights are read as they are stored, so that a device can keep them packed. Their zero points come off
/// the sums instead.
View times_stored_codes(const Call& call, const View& a, const View& b, const std::optional<View>& zero) {
  const int last = a.rank() - 1;
  const View totals = ops::empty(call.stream, DType::I32, ops::reduced_shape(a.shape, {last}));
  if (zero) ops::fold(call.stream, call.node.type, graph::Reducer::Sum, totals, a, {last});
  View out = call.result(a.shape.slice(0, last) + Dims{b.shape[1]});
  const auto store = [&](Expression& at, Value sum) {
    if (!zero) return at.write(out, sum);
    const Value total = at.read(totals);
    at.write(out, sum - total * at.read(*zero));
  };
  const Dims rows = Dims::range(0, last);
  ops::contract(call.stream, {call.node.type,
                              DType::I32,
                              {a.shape, {}, rows, {last}},
                              [&](Expression& at) { return at.read(a); },
                              {b.shape, {}, {1}, {0}},
                              [&](Expression& at) { return at.read(b); },
                              {out.shape, {}, rows, {last}},
                              store});
  return out;
}

View integer_product(const Call& call) {
  std::optional<View> zero = call.optional(2);
  // A vector has a number for each row of the first operand, or each column of the second.
  if (zero && zero->rank() == 1 && call.shape(0).size() > 1) zero = zero->repeat(1, 1);
  const View a = centred(call, call[0], zero);
  const View b = call[1];
  if (b.rank() == 2 && a.rank() >= 2 && a.shape.back() == b.shape[0] && a.numel() > b.shape[0])
    return times_stored_codes(call, a, b, call.optional(3));
  return matrix_product(call, a, centred(call, b, call.optional(3)), DType::I32);
}

View integer_convolution(const Call& call) {
  const View weight = call.of_rank_at_least(3, 1);
  std::optional<View> zero = call.optional(3);
  if (zero) zero = padded_to_rank(*zero, weight.rank());
  const View x = centred(call, call[0], call.optional(2));
  return convolved(call, x, centred(call, weight, zero), std::nullopt);
}

/// The input at `first`, and the two after it.
Coded coded_input(const Composition& parts, size_t first) {
  return {parts[first], parts[first + 1], parts[first + 2]};
}

Operand decoded(Composition& parts, const Coded& x) {
  return parts.add("DequantizeLinear", {x.codes, x.scale, x.zero_point}, {DType::F32})[0];
}

/// Gives `x` as codes, with the scale at input `first` and the zero point after it.
void give_coded(Composition& parts, const Operand& x, size_t first) {
  const Operand scale = parts.cast(parts[first], DType::F32);
  parts.give(parts.add("QuantizeLinear", {x, scale, parts[first + 1]}, {parts.whole.outputs[0].dtype})[0]);
}

/// Sums of products of codes, as numbers. `b` may have a scale for each column.
Operand scaled_sums(Composition& parts, const Operand& sums, const Coded& a, const Coded& b) {
  return parts.apply("Mul", {parts.apply("Mul", {a.scale, b.scale}), sums});
}

void product_to_float(Composition& parts) {
  const Operand product =
      scaled_product(parts, {parts[0], parts[2], parts[4]}, {parts[1], parts[3], parts[5]});
  parts.give(parts.plus(product, parts[6]));
}

void dynamic_product(Composition& parts) {
  const auto a = parts.add("DynamicQuantizeLinear", {parts[0]}, {DType::U8, DType::F32, DType::U8});
  parts.give(parts.plus(scaled_product(parts, {a[0], a[1], a[2]}, coded_input(parts, 1)), parts[4]));
}

void coded_product(Composition& parts) {
  give_coded(parts, scaled_product(parts, coded_input(parts, 0), coded_input(parts, 3)), 6);
}

void coded_gemm(Composition& parts) {
  Coded a = coded_input(parts, 0);
  Coded b = coded_input(parts, 3);
  if (parts.whole.flag("transA")) a.codes = parts.transposed(a.codes, {1, 0});
  if (parts.whole.flag("transB")) b.codes = parts.transposed(b.codes, {1, 0});
  const Operand sums = parts.apply("MatMulInteger", {a.codes, b.codes, a.zero_point, b.zero_point});
  const Operand product = scaled_sums(parts, parts.plus(sums, parts[6]), a, b);
  if (parts.whole.has_input(7)) return give_coded(parts, product, 7);
  parts.give(product);
}

void coded_convolution(Composition& parts) {
  const Coded x = coded_input(parts, 0);
  const Coded weight = coded_input(parts, 3);
  const Operand sums = parts.apply("ConvInteger", {x.codes, weight.codes, x.zero_point, weight.zero_point},
                                   parts.whole.attributes);
  // The sums are codes too, with a scale and a zero point for each channel.
  const Operand scale = parts.apply("Mul", {x.scale, weight.scale});
  const Operand zero_point = parts.whole.has_input(8) ? parts.apply("Neg", {parts[8]}) : Operand{};
  give_coded(parts, decoded(parts, {sums, scale, zero_point}), 6);
}

/// The operator `type` on `count` coded inputs.
Operator on_codes(const std::string& type, size_t count = 1) {
  const auto compose = [=](Composition& parts) {
    std::vector<Operand> inputs;
    for (size_t index = 0; index < count; ++index)
      inputs.push_back(decoded(parts, coded_input(parts, 3 * index)));
    give_coded(parts, parts.apply(type, std::move(inputs), parts.whole.attributes), 3 * count);
  };
  return composed(compose, [](const Node& node) {
    require<Unsupported>(!node.flag("channels_last"), "its channels come last");
    require<Unsupported>(node.find<int64_t>("opset").value_or(13) >= 13,
                         "it has its meaning from before opset 13");
  });
}

void coded_concat(Composition& parts) {
  std::vector<Operand> pieces;
  for (size_t first = 2; first < parts.whole.inputs.size(); first += 3)
    pieces.push_back(decoded(parts, coded_input(parts, first)));
  give_coded(parts, parts.apply("Concat", std::move(pieces), parts.whole.attributes), 0);
}

void coded_where(Composition& parts) {
  const Operand chosen = decoded(parts, coded_input(parts, 1));
  give_coded(parts,
             parts.add("Where", {parts[0], chosen, decoded(parts, coded_input(parts, 4))}, {DType::F32})[0],
             7);
}

}  // namespace

Operand scaled_product(Composition& parts, const Coded& a, const Coded& b) {
  require<Unsupported>(a.scale.rank != 1 || a.scale.declared_shape.product() == 1,
                       "'{}' may have a scale for each row", a.codes.name);
  return scaled_sums(parts, parts.apply("MatMulInteger", {a.codes, b.codes, a.zero_point, b.zero_point}), a,
                     b);
}

View centred(const Call& call, const View& codes, const std::optional<View>& zero_points) {
  View out = ops::empty(call.stream, DType::I16, codes.shape);
  call.write(out, [&](Expression& at) {
    const Value code = at.read(codes);
    return zero_points ? code - at.read(*zero_points) : code;
  });
  return out;
}

Table integer_operators() {
  const auto check_gemm = [](const Node& node) {
    require<Unsupported>(node.real("alpha") == 1, "its alpha is not 1");
  };
  return {
      {"ConvInteger", {integer_convolution, check_sliding}},
      {"MatMulInteger", {integer_product}},
      {"QLinearConv", composed(coded_convolution)},
      {"QLinearMatMul", composed(coded_product)},
      {"com.microsoft.DynamicQuantizeMatMul", composed(dynamic_product)},
      {"com.microsoft.MatMulIntegerToFloat", composed(product_to_float)},
      {"com.microsoft.QGemm", composed(coded_gemm, check_gemm)},
      {"com.microsoft.QLinearAdd", on_codes("Add", 2)},
      {"com.microsoft.QLinearAveragePool", on_codes("AveragePool")},
      {"com.microsoft.QLinearConcat", composed(coded_concat)},
      {"com.microsoft.QLinearGlobalAveragePool", on_codes("GlobalAveragePool")},
      {"com.microsoft.QLinearLeakyRelu", on_codes("LeakyRelu")},
      {"com.microsoft.QLinearMul", on_codes("Mul", 2)},
      {"com.microsoft.QLinearSigmoid", on_codes("Sigmoid")},
      {"com.microsoft.QLinearSoftmax", on_codes("Softmax")},
      {"com.microsoft.QLinearWhere", composed(coded_where)},
  };
}

}  // namespace pumice::onnx
