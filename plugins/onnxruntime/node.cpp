#include "node.h"

#include "host.h"

namespace pumice::onnx {
namespace {

View copied_to_host(Ort::ConstValue tensor) {
  const View layout = layout_of(tensor);
  return host_tensor(layout.dtype, layout.shape, bytes_of(tensor));
}

void read_element_type(Operand& operand, Ort::ConstTypeInfo type) {
  const ONNXType kind = type != nullptr ? type.GetONNXType() : ONNX_TYPE_UNKNOWN;
  require<Unsupported>(kind != ONNX_TYPE_OPTIONAL, "'{}' is an optional", operand.name);
  if (kind == ONNX_TYPE_SEQUENCE && !std::exchange(operand.is_sequence, true))
    return read_element_type(operand, type.GetSequenceTypeInfo().GetSequenceElementType().GetConst());
  require<Unsupported>(kind == ONNX_TYPE_TENSOR, "'{}' is not known to be a tensor", operand.name);
  const Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
  operand.dtype = dtype_of(tensor.GetElementType());
  operand.coding = coding_of(tensor.GetElementType());
  if (!tensor.HasShape()) return;
  operand.declared_shape = Dims(tensor.GetShape());
  operand.rank = operand.declared_shape.size();
}

/// What a body may read from outside, by name.
using Scope = std::map<std::string, Operand>;

Operand read_operand(Ort::ConstValueInfo source, const Scope& scope = {}) {
  if (source == nullptr) return {};
  Operand operand{source.GetName()};
  if (const auto outer = scope.find(operand.name); outer != scope.end()) return outer->second;
  read_element_type(operand, source.TypeInfo());
  if (!source.IsConstantInitializer()) return operand;
  operand.weight = source;
  const bool is_packed = operand.coding && operand.coding->bits < 8;
  operand.has_nibbles = operand.coding && operand.coding->bits == 4 && !operand.coding->format;
  // An initializer's declared shape may be vaguer than its own.
  if (!operand.rank || operand.declared_shape.contains(-1))
    operand.declared_shape = shape_of(initializer_of(source));
  operand.shape = operand.declared_shape;
  if (operand.declared_shape.product() <= kMostHostElements && !is_packed)
    operand.value = copied_to_host(initializer_of(source));
  return operand;
}

template <class T>
T read_one(Ort::ConstOpAttr attribute) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <class T>
std::vector<T> read_several(Ort::ConstOpAttr attribute) {
  std::vector<T> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

View read_tensor(Ort::ConstOpAttr attribute) {
  Ort::Value tensor;
  Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(tensor));
  return copied_to_host(tensor.GetConst());
}

Node::Attribute read_attribute(Ort::ConstOpAttr attribute) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT: return read_one<int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT: return read_one<float>(attribute);
    case ORT_OP_ATTR_STRING: return read_one<std::string>(attribute);
    case ORT_OP_ATTR_INTS: return read_several<int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS: return read_several<float>(attribute);
    case ORT_OP_ATTR_STRINGS: return read_several<std::string>(attribute);
    case ORT_OP_ATTR_TENSOR: return read_tensor(attribute);
    default: fail<Unsupported>("its attribute '{}' is of an unknown kind", attribute.GetName());
  }
}

Node read_node_in(Ort::ConstNode source, const Scope& scope);

Body read_body(Ort::ConstGraph graph, Scope scope, std::span<const Operand> captures) {
  Body body;
  // What the body defines hides whatever has the same name outside.
  for (const Ort::ConstValueInfo& weight : graph.GetInitializers()) scope.erase(weight.GetName());
  for (const Ort::ConstValueInfo& input : graph.GetInputs())
    scope.erase(body.inputs.emplace_back(read_operand(input)).name);
  for (const Ort::ConstNode& source : graph.GetNodes()) {
    for (const Operand& output : body.nodes.emplace_back(read_node_in(source, scope)).outputs)
      scope.erase(output.name);
  }
  for (const Operand& capture : captures)
    body.inputs.push_back(scope.contains(capture.name) ? capture : Operand{});
  for (const Ort::ConstValueInfo& output : graph.GetOutputs())
    body.outputs.push_back(read_operand(output, scope));
  return body;
}

void read_bodies(Node& node, Ort::ConstNode source, const Scope& outer) {
  Scope scope;
  for (const Ort::ConstValueInfo& input : source.GetImplicitInputs()) {
    const Operand& capture = scope[input.GetName()] = read_operand(input, outer);
    if (capture.weight != nullptr) continue;
    node.inputs.push_back(capture);
    ++node.captures;
  }
  for (const auto& [name, graph] : source.GetSubgraphs())
    node.bodies.emplace(name, read_body(graph, scope, std::span(node.inputs).last(node.captures)));
}

Node read_node_in(Ort::ConstNode source, const Scope& scope) {
  Node node{source.GetName(), source.GetOperatorType(), source.GetSinceVersion()};
  if (source.GetDomain() != "ai.onnx") node.domain = source.GetDomain();
  node.written_type = node.type;
  for (const Ort::ConstValueInfo& input : source.GetInputs())
    node.inputs.push_back(read_operand(input, scope));
  for (const Ort::ConstValueInfo& output : source.GetOutputs()) node.outputs.push_back(read_operand(output));
  for (const Ort::ConstOpAttr& attribute : source.GetAttributes()) {
    if (attribute.GetType() != ORT_OP_ATTR_GRAPH)
      node.attributes.emplace(attribute.GetName(), read_attribute(attribute));
  }
  read_bodies(node, source, scope);
  return node;
}

}  // namespace

Node read_node(Ort::ConstNode source) { return read_node_in(source, {}); }

Ort::ConstValue initializer_of(const OrtValueInfo* weight) {
  const Ort::ConstValueInfo constant(weight);
  Ort::ConstValue tensor;
  const Ort::Status status = constant.GetInitializer(tensor);
  if (!status.IsOK())
    fail("the weight '{}' cannot be read: {}", constant.GetName(), status.GetErrorMessage());
  return tensor;
}

}  // namespace pumice::onnx
