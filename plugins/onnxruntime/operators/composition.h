#pragma once

#include "host.h"
#include "node.h"

namespace pumice::onnx {

/// Spells a node out as others, when the session is made. The stream fuses them again, and those that read
/// only weights run once.
class Composition {
 public:
  explicit Composition(const Node& whole) : whole(whole) {}

  const Node& whole;

  /// An input of the whole, which may be one that is left out.
  Operand operator[](size_t index) const { return whole.has_input(index) ? whole.inputs[index] : Operand{}; }

  /// Adds a node, and gives an output for each of `dtypes`. `type` is a key of the table. No attribute has a
  /// default.
  std::vector<Operand> add(std::string_view type, std::vector<Operand> inputs,
                           const std::vector<DType>& dtypes, Node::Attributes attributes = {});
  /// Adds a node with one output, which is not rounded to 16 bits.
  Operand apply(std::string_view type, std::vector<Operand> inputs, Node::Attributes attributes = {});
  /// A weight of the composition's own. `T` is what holds `dtype`.
  template <class T>
  Operand constant(DType dtype, const std::vector<T>& vector) {
    return constant(host_tensor(dtype, {std::ssize(vector)}, std::as_bytes(std::span(vector))));
  }
  Operand constant(const View& on_host);
  Operand integers(const Integers& vector) { return constant(DType::I64, vector); }
  /// The entries of a vector at `places`.
  Operand looked_up(const Operand& vector, const Operand& places);
  /// `x`, plus `addend` unless that is left out.
  Operand plus(const Operand& x, const Operand& addend);
  Operand cast(const Operand& x, DType dtype);
  Operand transposed(const Operand& x, Integers order);

  /// Makes `x` an output of the whole, unless that is left out.
  void give(const Operand& x, size_t output = 0);

  std::vector<Node> finish() { return std::move(parts_); }

 private:
  Operand new_value(DType dtype);
  void append(std::string_view type, std::vector<Operand> inputs, std::vector<Operand> outputs,
              Node::Attributes attributes);

  std::vector<Node> parts_;
  size_t values_ = 0;
};

}  // namespace pumice::onnx
