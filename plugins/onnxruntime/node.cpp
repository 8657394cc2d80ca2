#include "node.h"

#include "host.h"

namespace pumice::onnx {
namespace {

View copied_to_host(Ort::ConstValue tensor) {
  const View layout = layout_of(tensor);
  return host_tensor(layout.dtype, layout.shape, bytes_of(tensor));
}

Operand read_operand(Ort::ConstValueInfo source) {
  if (source == nullptr) return {};
  Operand operand{source.GetName()};
  const Ort::ConstTypeInfo type = source.TypeInfo();
  require<Unsupported>(type != nullptr && type.GetONNXType() == ONNX_TYPE_TENSOR,
                       "'{}' is not known to be a tensor", operand.name);
  const Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
  const ONNXTensorElementDataType element = tensor.GetElementType();
  operand.has_nibbles = is_nibble(element);
  require<Unsupported>(!operand.has_nibbles || source.IsConstantInitializer(),
                       "'{}' has 4-bit integers, and is not a weight", operand.name);
  operand.dtype = operand.has_nibbles ? holder_of_nibbles(element) : dtype_of(element);
  if (tensor.HasShape()) operand.rank = static_cast<int>(tensor.GetDimensionsCount());
  if (!source.IsConstantInitializer()) return operand;
  // An initializer's declared shape may be vaguer than its own.
  operand.shape = Dims(tensor.GetShape());
  if (!tensor.HasShape() || operand.shape->contains(-1))
    operand.shape = Dims(initializer_of(source).GetTensorTypeAndShapeInfo().GetShape());
  if (operand.shape->product() <= kMostHostElements) operand.value = copied_to_host(initializer_of(source));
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

Scalar read_element(Ort::ConstOpAttr attribute) {
  Ort::Value tensor;
  Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(tensor));
  require<Unsupported>(layout_of(tensor.GetConst()).numel() == 1, "its attribute '{}' is not one number",
                       attribute.GetName());
  return host_element(copied_to_host(tensor.GetConst()));
}

Node::Attribute read_attribute(Ort::ConstOpAttr attribute) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT: return read_one<int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT: return read_one<float>(attribute);
    case ORT_OP_ATTR_STRING: return read_one<std::string>(attribute);
    case ORT_OP_ATTR_INTS: return read_several<int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS: return read_several<float>(attribute);
    case ORT_OP_ATTR_STRINGS: return read_several<std::string>(attribute);
    case ORT_OP_ATTR_TENSOR: return read_element(attribute);
    default: fail<Unsupported>("its attribute '{}' is a graph", attribute.GetName());
  }
}

}  // namespace

Node read_node(Ort::ConstNode source) {
  Node node{source.GetName(), source.GetOperatorType(), source.GetSinceVersion()};
  if (source.GetDomain() != "ai.onnx") node.domain = source.GetDomain();
  node.written_type = node.type;
  for (const Ort::ConstValueInfo& input : source.GetInputs()) node.inputs.push_back(read_operand(input));
  for (const Ort::ConstValueInfo& output : source.GetOutputs()) node.outputs.push_back(read_operand(output));
  for (const Ort::ConstOpAttr& attribute : source.GetAttributes())
    node.attributes.emplace(attribute.GetName(), read_attribute(attribute));
  return node;
}

Ort::ConstValue initializer_of(Ort::ConstValueInfo constant) {
  Ort::ConstValue tensor;
  const Ort::Status status = constant.GetInitializer(tensor);
  if (!status.IsOK())
    fail("the weight '{}' cannot be read: {}", constant.GetName(), status.GetErrorMessage());
  return tensor;
}

}  // namespace pumice::onnx
