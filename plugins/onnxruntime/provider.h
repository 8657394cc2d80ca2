#pragma once

#include "ort.h"

namespace pumice::onnx {

/// One session's provider: it claims the nodes that its device can run, and makes programs of them.
class Provider : public OrtEp {
 public:
  /// Opens the device. See `partition` for the last.
  Provider(int device, const OrtLogger* logger, bool passes_captures);

 private:
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) const;

  int device_;
  Stream& stream_;
  Ort::Logger logger_;
  bool passes_captures_;
  bool has_compiled_ = false;
};

/// A line for each node that this thread's last session refused: its type, its name and the reason, between
/// tabs. ONNX Runtime's own record misses those that the CPU can take only after casts.
const std::string& latest_refusals();

}  // namespace pumice::onnx
