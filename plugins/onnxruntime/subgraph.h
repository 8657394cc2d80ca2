#pragma once

#include <unordered_map>

#include "operators/table.h"

namespace pumice::onnx {

/// A subgraph, ready to run. A run just queues its nodes in order with that run's shapes: the stream fuses
/// them, and caches its plans. Thread-safe.
class Subgraph {
 public:
  /// Uploads the weights, and computes whatever depends on nothing else. `fused` is the node that stands for
  /// `graph`, and gives the order of the inputs and outputs.
  Subgraph(int device, Ort::ConstGraph graph, Ort::ConstNode fused);

  /// Returns once the outputs are complete.
  void run(Ort::KernelContext context) const;

 private:
  /// A tensor's place in a list of them all. Slot 0 is for operands that are left out.
  using Slot = size_t;
  using Tensors = std::vector<View>;

  struct Step {
    Node node;
    const Operator* op;
    std::vector<Slot> inputs;
    std::vector<Slot> outputs;
    /// What no later step reads. Letting go tells the stream that it need not be written, if it can be fused
    /// away.
    std::vector<Slot> last_uses;
  };

  Slot slot_of(const std::string& name);
  void load_weights(const Node& node, Ort::ConstNode source);
  void add_step(Node node);
  void find_last_uses();
  static void execute(Run& run, const Step& step, Tensors& tensors);
  void queue(Ort::KernelContext context) const;

  int device_;
  Stream& stream_;
  std::unordered_map<std::string, Slot> slots_{{"", 0}};
  /// A view for each slot. Only those of constants have a storage.
  Tensors constants_{1};
  std::vector<Slot> inputs_;
  std::vector<Slot> outputs_;
  std::vector<Step> steps_;
};

}  // namespace pumice::onnx
