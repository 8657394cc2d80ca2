#pragma once

#include "node.h"

namespace pumice::onnx {

/// Which nodes of a model the device takes.
struct Partition {
  struct Refusal {
    Ort::ConstNode node;
    std::string reason;
  };

  /// Each can be fused, since no path leaves it and comes back.
  std::vector<std::vector<const OrtNode*>> groups;
  std::vector<Refusal> refusals;
};

/// `passes_captures` is whether ONNX Runtime gives a group the values that only the bodies in it read.
Partition partition(Ort::ConstGraph graph, const backend::Capabilities& device, bool passes_captures);

}  // namespace pumice::onnx
