#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/chores.h"

namespace pumice::backend {

/// A batch of kernels, to run on any memory. It never changes, and holds no storages.
struct Executable {
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  /// Null, or what must be done before it first runs. Executables may share one.
  std::shared_ptr<const Chore> preparation;
  /// A long one may be run in parts, between which the host can wait or be interrupted.
  int64_t parts = 1;
  /// The ArgumentSpace that it needs. A multiple of 8.
  int64_t argument_bytes = 0;
};

/// What a back end has derived from a storage's contents, such as a packed copy of weights.
struct Memo {
  virtual ~Memo() = default;
};

/// Memory that the host fills and one run reads, for arguments that do not fit in a command.
struct ArgumentSpace {
  int64_t address = 0;
  std::byte* mapped = nullptr;

  void skip(int64_t bytes) {
    address += bytes;
    if (mapped != nullptr) mapped += bytes;
  }
};

/// What one run of an executable works on. It is valid only during the call that it is passed to.
///
/// Uses are numbered in order, through the batch's kernels in turn.
class Bindings {
 public:
  /// Where the first byte of the use's range is.
  virtual int64_t address(size_t use) const = 0;
  /// A place that lasts from one run to the next, and is emptied whenever any of the use's storage is written
  /// or loses its memory. All uses of a storage share it, whatever their ranges. It may be emptied before
  /// this run has happened, so the queue must take its own share.
  ///
  /// Null for a use that writes, for scratch, for a temporary in the arena, and for a program's inputs.
  virtual std::shared_ptr<Memo>* memo(size_t use) const = 0;

  /// The window's, which `Op::Argument` instructions name by position.
  std::span<const uint64_t> scalars;
  /// The address of the 32-bit word where `Op::Fault` leaves its code.
  int64_t fault_flag = 0;
  ArgumentSpace arguments;

 protected:
  ~Bindings() = default;
};

}  // namespace pumice::backend
