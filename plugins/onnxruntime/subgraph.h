#pragma once

#include "program.h"

namespace pumice::onnx {

/// A program between ONNX Runtime's tensors. Thread-safe.
class Subgraph {
 public:
  /// `fused` is the node that stands for `graph`, and gives the order of the inputs and outputs.
  Subgraph(int device, Ort::ConstGraph graph, Ort::ConstNode fused);

  /// Returns once the outputs are complete.
  void run(Ort::KernelContext context) const;

 private:
  void queue(Ort::KernelContext context) const;

  int device_;
  Stream& stream_;
  std::vector<Operand> outputs_;
  std::unique_ptr<const Program> program_;
};

}  // namespace pumice::onnx
