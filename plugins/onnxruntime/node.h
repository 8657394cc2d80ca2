#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ort.h"

namespace pumice::onnx {

using Integers = std::vector<int64_t>;

/// What an operator means can change with any opset, so later ones are left to the CPU until they are
/// checked.
inline constexpr int kNewestOpset = 25;

/// An input or output of a node, as far as it is known before the model runs.
struct Operand {
  /// Empty if it is optional and left out.
  std::string name;
  /// For a sequence, that of its tensors.
  DType dtype = DType::F32;
  std::optional<int> rank;
  /// With -1 for a size that is not known. Empty if the rank is not.
  Dims declared_shape;
  std::optional<Coding> coding;
  bool is_sequence = false;
  /// For a constant of the model. It lives only as long as the graph.
  const OrtValueInfo* weight = nullptr;
  /// On the host, for a small constant.
  std::optional<View> value;
  /// For a constant.
  std::optional<Dims> shape;
  /// Whether it is a constant of 4-bit integers. To an operator that `takes_nibbles`, its view is then a
  /// vector of bytes, in which the low half comes first.
  bool has_nibbles = false;
  /// Its place among the subgraph's outputs, if a node makes it and it is one.
  std::optional<size_t> exit;

  const Dims& constant_shape() const {
    if (!shape) fail("'{}' is not a weight", name);
    return *shape;
  }
};

struct Node;
class Program;

/// The nodes of a subgraph, of a branch or of a loop, in an order in which they can run.
struct Body {
  /// A node's body has its own, and then the node's captures.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<Node> nodes;
  /// Takes the place of the nodes once the session is made.
  std::shared_ptr<const Program> program;
};

/// A node of a model. It outlives the graph that it was read from.
struct Node {
  /// A tensor is on the host.
  using Attribute =
      std::variant<int64_t, float, std::string, Integers, std::vector<float>, std::vector<std::string>, View>;
  using Attributes = std::map<std::string, Attribute, std::less<>>;

  std::string name;
  std::string type;
  /// The opset that last changed its operator.
  int version = 0;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// ONNX Runtime fills in those whose default is a constant.
  Attributes attributes;
  /// Empty for ONNX's own.
  std::string domain;
  /// The type that the model gives it, or gives the node that it is a part of.
  std::string written_type;
  /// By their attributes' names.
  std::map<std::string, Body, std::less<>> bodies;
  /// How many of the last inputs are values from outside that the bodies read. Weights are not among them.
  size_t captures = 0;
  /// How often it has drawn random numbers. Runs take turns, so this needs no lock.
  mutable uint64_t draws = 0;

  bool has_input(size_t index) const { return index < inputs.size() && !inputs[index].name.empty(); }
  bool has_output(size_t index) const { return index < outputs.size() && !outputs[index].name.empty(); }

  template <class T>
  std::optional<T> find(std::string_view key) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? std::nullopt : std::optional(std::get<T>(found->second));
  }
  template <class T>
  T get(std::string_view key) const {
    const std::optional<T> found = find<T>(key);
    if (!found) fail("the attribute '{}' is missing", key);
    return *found;
  }
  int64_t integer(std::string_view key) const { return get<int64_t>(key); }
  float real(std::string_view key) const { return get<float>(key); }
  std::string text(std::string_view key) const { return get<std::string>(key); }
  /// False if it is absent, as it is in the opsets before its own.
  bool flag(std::string_view key) const { return find<int64_t>(key).value_or(0) != 0; }
};

/// Throws Unsupported for an operand, here or in a body, that is neither a tensor of numbers nor a sequence
/// of those.
Node read_node(Ort::ConstNode source);

/// The tensor behind a constant initializer, which lives as long as its graph.
Ort::ConstValue initializer_of(const OrtValueInfo* weight);

}  // namespace pumice::onnx
