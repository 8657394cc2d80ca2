#pragma once

#include <span>

#include "backend/executable.h"
#include "backend/kernel.h"
#include "backend/tuning.h"
#include "graph/node.h"

namespace pumice::backend {

/// One kernel, or several independent ones with the same batching key.
struct Batch {
  std::vector<const Kernel*> kernels;
  /// The operations that were fused into it, for reports.
  std::string name;
  /// The multiply-adds that take as long as all of it.
  int64_t work = 0;
};

/// Turns fused nodes into what a queue can run. Needs one caller at a time.
class Compiler {
 public:
  Compiler() = default;
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;
  virtual ~Compiler() = default;

  /// The kernels, in order, that compute `node`, which keeps to the device's capabilities and is never a
  /// Transfer. This is also called just to learn how much scratch a node takes, before its Argument
  /// instructions have been numbered.
  virtual Kernels lower(const graph::Node& node, const Tuning& tuning) const = 0;

  /// An executable for each of a plan's batches, whose kernels came from `lower`. Whatever is slow
  /// is left to their preparations, which may use this compiler from any thread.
  virtual std::vector<std::shared_ptr<const Executable>> link(std::span<const Batch> batches,
                                                              const Tuning& tuning) = 0;
};

}  // namespace pumice::backend
