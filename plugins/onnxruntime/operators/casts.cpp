#include "operators/casts.h"

#include "operators/table.h"
#include "ops/indexing/bit_fields.h"

namespace pumice::onnx {
namespace {

/// The second input of CastLike gives only a dtype, so it does not broadcast.
View convert(const Call& call) {
  const Operand& from = call.node.inputs[0];
  const Operand& to = call.node.outputs[0];
  if (from.dtype == to.dtype && from.coding == to.coding) return call[0];
  // Codes are no shapes, so the host has no need to work them out.
  View out = from.coding || to.coding ? ops::empty(call.stream, to.dtype, call.shape(0))
                                      : call.result(call.shape(0));
  call.write(out, [&](Expression& at) { return element_for(call.node, number_of(from, call.read(at, 0))); });
  return out;
}

}  // namespace

Value number_of(const Operand& operand, Value element) {
  return operand.coding && operand.coding->format ? ops::from_float8(element, *operand.coding->format)
                                                  : element;
}

Value element_for(const Node& node, Value number) {
  const std::optional<Coding>& coding = node.outputs[0].coding;
  if (!coding) return number;
  if (coding->format) return ops::to_float8(number, *coding->format, node.flag("saturate"));
  const Value whole = is_float(number.type()) ? Expression::apply(graph::Op::Round, {number}) : number;
  return ops::low_field(whole.to(DType::I32), coding->bits, coding->holder);
}

Table cast_operators() {
  const Operator cast{
      .run = convert, .takes_shapes = true, .pattern = Pattern::Conversion, .takes_any_type = true};
  return {{"Cast", cast}, {"CastLike", cast}};
}

}  // namespace pumice::onnx
