#pragma once

#include "backend/compiler.h"
#include "cpu/launch.h"

namespace pumice::cpu {

struct Executable final : backend::Executable {
  std::shared_ptr<const Kernel> kernel;
  size_t uses = 0;
  /// As in its Signature.
  std::vector<size_t> scalars;
  std::optional<size_t> weights;
  /// The multiply-adds that take as long.
  int64_t work = 0;
};

/// Translates each node's ports for the machine, and works out its blocks. No machine code is made.
std::unique_ptr<backend::Compiler> make_compiler(const Processor& processor);

}  // namespace pumice::cpu
