#pragma once

#include <unordered_map>

#include "operators/table.h"

namespace pumice::onnx {

/// A model's weights on a device, while its programs are being made. Each is uploaded once, however many
/// bodies read it.
class Uploads {
 public:
  explicit Uploads(Stream& stream) : stream(stream) {}

  Stream& stream;

  /// Elements that share bytes get one each, unless they are to `stay_packed`.
  View load(const OrtValueInfo* weight, bool stay_packed);

 private:
  std::unordered_map<const OrtValueInfo*, View> stored_;
};

/// A body, ready to run. A run just queues its nodes in order with that run's shapes: the stream fuses them,
/// and caches its plans.
class Program {
 public:
  /// Uploads the weights, and computes whatever depends on nothing else.
  Program(Uploads& uploads, Body body);

  /// Gives the outputs, which may be on the host.
  std::vector<View> run(Run& run, std::vector<View> inputs) const;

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
  /// Also loads it, if it is a constant.
  Slot slot_to_read(Uploads& uploads, const Operand& operand, bool stays_packed = false);
  void add_step(Uploads& uploads, Node node);
  void find_last_uses();
  static void execute(Run& run, const Step& step, Tensors& tensors);

  std::unordered_map<std::string, Slot> slots_{{"", 0}};
  /// A view for each slot. Only those of constants have a storage.
  Tensors constants_{1};
  std::vector<Slot> inputs_;
  std::vector<Slot> outputs_;
  std::vector<Step> steps_;
};

}  // namespace pumice::onnx
