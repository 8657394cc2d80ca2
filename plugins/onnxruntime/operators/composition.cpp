#include "operators/composition.h"

namespace pumice::onnx {

void Composition::append(std::string_view type, std::vector<Operand> inputs, std::vector<Operand> outputs,
                         Node::Attributes attributes) {
  const size_t dot = type.rfind('.');
  parts_.push_back({.name = whole.name,
                    .type = std::string(type.substr(dot + 1)),
                    .version = kNewestOpset,
                    .inputs = std::move(inputs),
                    .outputs = std::move(outputs),
                    .attributes = std::move(attributes),
                    .domain = std::string(dot == std::string_view::npos ? "" : type.substr(0, dot)),
                    .written_type = whole.type});
}

Operand Composition::new_value(DType dtype) {
  // No name in a model holds a null character.
  return {fmt::format("{}{}part {}", whole.outputs[0].name, '\0', values_++), dtype};
}

Operand Composition::constant(const View& on_host) {
  Operand weight = new_value(on_host.dtype);
  weight.rank = on_host.rank();
  weight.shape = weight.declared_shape = on_host.shape;
  weight.value = on_host;
  return weight;
}

std::vector<Operand> Composition::add(std::string_view type, std::vector<Operand> inputs,
                                      const std::vector<DType>& dtypes, Node::Attributes attributes) {
  std::vector<Operand> outputs;
  for (const DType dtype : dtypes) outputs.push_back(new_value(dtype));
  append(type, std::move(inputs), outputs, std::move(attributes));
  return outputs;
}

Operand Composition::apply(std::string_view type, std::vector<Operand> inputs, Node::Attributes attributes) {
  const DType dtype = arithmetic_type(inputs[0].dtype);
  return add(type, std::move(inputs), {dtype}, std::move(attributes))[0];
}

Operand Composition::plus(const Operand& x, const Operand& addend) {
  return addend.name.empty() ? x : apply("Add", {x, addend});
}

Operand Composition::looked_up(const Operand& vector, const Operand& places) {
  return add("Gather", {vector, places}, {vector.dtype}, {{"axis", int64_t{0}}})[0];
}

Operand Composition::cast(const Operand& x, DType dtype) {
  return x.dtype == dtype ? x : add("Cast", {x}, {dtype})[0];
}

Operand Composition::transposed(const Operand& x, Integers order) {
  return add("Transpose", {x}, {x.dtype}, {{"perm", std::move(order)}})[0];
}

void Composition::give(const Operand& x, size_t output) {
  if (whole.has_output(output)) append("Cast", {x}, {whole.outputs[output]}, {});
}

}  // namespace pumice::onnx
