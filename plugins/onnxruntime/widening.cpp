#include "widening.h"

#include <unordered_map>

#include "operators/table.h"

namespace pumice::onnx {
namespace {

enum class Size : uint8_t {
  /// A weight, or arithmetic on shapes.
  Fixed,
  /// A reduction's result, or what is made of those alone.
  Totals,
  Full,
};

/// A value that a node computes, with all its aliases.
struct Inner {
  size_t producer;
  Size size;
  /// Positions, in order.
  std::vector<size_t> readers;
  /// Whether something needs it in the dtype that the model declares.
  bool is_pinned = false;
  /// Whether ordinary inputs take it beyond float16, so that the range is worth traffic.
  bool is_large = false;
  bool is_gathered = false;
};

/// How values flow through a list of nodes.
class Flow {
 public:
  Flow(std::span<const Node> nodes, const Names& inputs, const Names& outputs)
      : nodes_(nodes), inputs_(inputs) {
    for (size_t position = 0; position < nodes.size(); ++position) add(position);
    for (const std::string& name : outputs) {
      if (Inner* const value = find(name)) value->is_pinned = true;
    }
  }

  /// Whether `node` takes a statistic from full rows, for several readers. A reduction usually lies between
  /// those, and subtracting again moves fewer bytes than storing the difference.
  bool is_shared_centring(const Node& node) const {
    if (node.type != "Sub" || node.outputs[0].dtype != DType::F16) return false;
    const Inner& difference = *find(node.outputs[0].name);
    return !difference.is_pinned && difference.readers.size() > 1 && size_of(node.inputs[0]) == Size::Full &&
           size_of(node.inputs[1]) == Size::Totals;
  }

  bool can_be_wide(const Operand& operand) const {
    const Inner* const value = find(operand.name);
    if (operand.dtype != DType::F16 || value == nullptr || value->is_pinned || value->readers.empty())
      return false;
    const Node& producer = nodes_[value->producer];
    if (pattern_of(producer) == Pattern::Other || pattern_of(producer) == Pattern::Conversion) return false;
    if (value->size != Size::Full || value->is_large) return true;
    if (value->is_gathered || pattern_of(producer) == Pattern::Gathering) return false;
    const Passed& start = passed_[value->producer + 1];
    const Passed& end = passed_[value->readers.back()];
    if (value->readers.size() > 1) return start.kernels == end.kernels;
    // Fusion delays a value to its one reader, unless that joins a later product's store.
    return start.products == end.products || pattern_of(nodes_[value->readers[0]]) == Pattern::Reduction;
  }

 private:
  /// How many nodes before some position need a kernel of their own, and how many of those are products.
  struct Passed {
    size_t kernels = 0;
    size_t products = 0;
  };

  static Pattern pattern_of(const Node& node) { return operator_for(node).pattern; }

  Inner* find(const std::string& name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? nullptr : found->second.get();
  }

  Size size_of(const Operand& operand) const {
    if (const Inner* const value = find(operand.name)) return value->size;
    return inputs_.contains(operand.name) ? Size::Full : Size::Fixed;
  }

  Size size_of_result(const Node& node, Pattern pattern) const {
    Size size = Size::Fixed;
    for (const Operand& input : node.inputs) size = std::max(size, size_of(input));
    if (pattern == Pattern::Shape) return Size::Fixed;
    return pattern == Pattern::Reduction ? std::min(size, Size::Totals) : size;
  }

  /// Exponentials, powers, squares and attention's scores.
  bool gives_large_values(const Node& node, Pattern pattern) const {
    if (pattern == Pattern::Gathering) {
      const Inner* const source = find(node.inputs[0].name);
      return source != nullptr && source->is_large;
    }
    if (node.type == "Mul") return node.inputs[0].name == node.inputs[1].name;
    if (node.type == "MatMul")
      return size_of(node.inputs[0]) == Size::Full && size_of(node.inputs[1]) == Size::Full;
    return node.type == "Exp" || node.type == "Pow";
  }

  void add(size_t position) {
    const Node& node = nodes_[position];
    const Pattern pattern = pattern_of(node);
    const Size size = size_of_result(node, pattern);
    const bool is_kernel = pattern >= Pattern::Reduction && size != Size::Fixed;
    passed_.push_back({passed_.back().kernels + (is_kernel ? 1 : 0),
                       passed_.back().products + (is_kernel && pattern == Pattern::Product ? 1 : 0)});
    if (pattern == Pattern::Alias && values_.contains(node.inputs[0].name)) {
      values_.emplace(node.outputs[0].name, values_.at(node.inputs[0].name));
      return;
    }
    for (const Operand& input : node.inputs) {
      Inner* const value = find(input.name);
      if (value == nullptr || pattern == Pattern::Shape) continue;
      value->is_pinned |= pattern >= Pattern::Product;
      value->is_gathered |= pattern == Pattern::Gathering;
      if (value->readers.empty() || value->readers.back() != position) value->readers.push_back(position);
    }
    const Inner result{position, size, {}, pattern == Pattern::Alias, gives_large_values(node, pattern)};
    for (const Operand& output : node.outputs) {
      if (!output.name.empty()) values_.emplace(output.name, std::make_shared<Inner>(result));
    }
  }

  std::span<const Node> nodes_;
  const Names& inputs_;
  std::unordered_map<std::string, std::shared_ptr<Inner>> values_;
  std::vector<Passed> passed_{1};
};

/// Gives each reader of a shared centring its own copy of that node.
std::vector<Node> repeat_centrings(const std::vector<Node>& nodes, const Flow& flow) {
  std::unordered_map<std::string, Node> centrings;
  std::vector<Node> repeated;
  for (size_t position = 0; position < nodes.size(); ++position) {
    Node node = nodes[position];
    Names copied;
    for (Operand& input : node.inputs) {
      const auto centring = centrings.find(input.name);
      if (centring == centrings.end()) continue;
      // No name in a model holds a null character.
      input.name += '\0' + std::to_string(position);
      if (copied.insert(input.name).second)
        repeated.emplace_back(centring->second).outputs[0].name = input.name;
    }
    if (flow.is_shared_centring(nodes[position])) {
      centrings.emplace(nodes[position].outputs[0].name, std::move(node));
    } else {
      repeated.push_back(std::move(node));
    }
  }
  return repeated;
}

}  // namespace

std::vector<Node> widen_inner_values(std::vector<Node> nodes, const Names& inputs, const Names& outputs) {
  nodes = repeat_centrings(nodes, Flow(nodes, inputs, outputs));
  const Flow flow(nodes, inputs, outputs);
  for (Node& node : nodes) {
    for (auto* const operands : {&node.inputs, &node.outputs}) {
      for (Operand& operand : *operands) {
        if (flow.can_be_wide(operand)) operand.dtype = DType::F32;
      }
    }
  }
  return nodes;
}

}  // namespace pumice::onnx
