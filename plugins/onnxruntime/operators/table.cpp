#include "operators/table.h"

namespace pumice::onnx {
namespace {

/// Operators add a few dimensions of their own, which must fit in a Dims.
constexpr int kMostDimensions = 8;

bool takes_type_of(const Operator& op, const Operand& operand) {
  if (op.takes_any_type || op.compose) return true;
  if (operand.coding) return operand.has_nibbles && op.takes_nibbles;
  return stored_type(operand.dtype) == operand.dtype || op.pattern == Pattern::Elementwise;
}

void require_support_within(const Body& body, const backend::Capabilities& device) {
  for (const Node& node : body.nodes) {
    try {
      require_support(node, device);
    } catch (const Unsupported& reason) {
      fail<Unsupported>("its body has a {} node, and {}", node.type, reason.what());
    }
  }
}

Table all_operators() {
  Table all;
  for (const auto rows : {attention_operators,
                          block_quantization_operators,
                          cast_operators,
                          control_flow_operators,
                          convolution_operators,
                          detection_operators,
                          elementwise_operators,
                          feature_operators,
                          fill_operators,
                          fused_operators,
                          grid_sample_operators,
                          group_query_attention_operators,
                          indexing_operators,
                          integer_operators,
                          linear_algebra_operators,
                          loss_operators,
                          movement_operators,
                          multi_head_attention_operators,
                          norm_operators,
                          pooling_operators,
                          product_operators,
                          quantization_operators,
                          random_operators,
                          recurrent_operators,
                          reduction_operators,
                          resize_operators,
                          rotary_operators,
                          sequence_operators,
                          spectrum_operators,
                          tree_operators,
                          view_operators}) {
    all.merge(rows());
  }
  return all;
}

}  // namespace

Table with_pattern(Pattern pattern, Table rows, Table others) {
  for (auto& [name, op] : rows) op.pattern = pattern;
  rows.merge(others);
  return rows;
}

const Operator& operator_for(const Node& node) {
  static const Table table = all_operators();
  const auto row = table.find(node.domain.empty() ? node.type : node.domain + "." + node.type);
  require<Unsupported>(row != table.end(), "there is no kernel for it");
  return row->second;
}

std::vector<Node> parts_of(Node node) {
  const Operator& op = operator_for(node);
  if (!op.compose) return {std::move(node)};
  Composition composition(node);
  op.compose(composition);
  return composition.finish();
}

void require_support(const Node& node, const backend::Capabilities& device) {
  const Operator& op = operator_for(node);
  require<Unsupported>(node.version <= kNewestOpset, "it is from opset {}", node.version);
  require<Unsupported>(!node.attributes.contains("broadcast") && !node.attributes.contains("is_test"),
                       "it has its meaning from before opset 7");
  for (const auto* operands : {&node.inputs, &node.outputs}) {
    for (const Operand& operand : *operands) {
      require_rank_at_most(kMostDimensions, operand);
      require<Unsupported>(operand.dtype != DType::F64 || device.float64, "{} has no float64", device.name);
      require<Unsupported>(takes_type_of(op, operand), "it has no kernel for the type of '{}'", operand.name);
    }
  }
  if (op.check) op.check(node);
  for (const auto& [name, body] : node.bodies) require_support_within(body, device);
  if (!op.compose) return;
  for (const Node& part : parts_of(node)) require_support(part, device);
}

void only_floats(const Node& node) {
  require<Unsupported>(is_float(node.inputs[0].dtype), "its input is {}", name_of(node.inputs[0].dtype));
}

void require_one_of(const Node& node, std::string_view attribute,
                    std::initializer_list<std::string_view> known) {
  if (const auto value = node.find<std::string>(attribute))
    require<Unsupported>(std::ranges::count(known, *value) > 0, "its {} is {}", attribute, *value);
}

void require_nothing_newer(const Node& node, size_t inputs, size_t outputs,
                           std::initializer_list<std::string_view> known) {
  for (size_t index = inputs; index < node.inputs.size(); ++index)
    require<Unsupported>(!node.has_input(index), "it has the input '{}'", node.inputs[index].name);
  for (size_t index = outputs; index < node.outputs.size(); ++index)
    require<Unsupported>(!node.has_output(index), "it has the output '{}'", node.outputs[index].name);
  for (const auto& [name, value] : node.attributes) {
    const auto* const number = std::get_if<int64_t>(&value);
    const auto* const text = std::get_if<std::string>(&value);
    const bool is_off = (number != nullptr && *number == 0) || (text != nullptr && *text == "NONE");
    require<Unsupported>(is_off || std::ranges::count(known, name) > 0, "it sets '{}'", name);
  }
}

void require_rank_at_most(int most, const Operand& operand) {
  require<Unsupported>(operand.rank.value_or(0) <= most, "'{}' has more than {} dimensions", operand.name,
                       most);
}

}  // namespace pumice::onnx
