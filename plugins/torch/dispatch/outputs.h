#pragma once

#include "bridge.h"

namespace pumice::pytorch {

/// `add(a, b)`, `a.add_(b)` or `add(a, b, out=c)`.
enum class Form : uint8_t { Functional, InPlace, Out };

/// The results of one call. It hides the form from kernels, so that one kernel serves all three.
class Outputs {
 public:
  /// `given` holds the tensors that the caller wants written.
  Outputs(Form form, c10::ArrayRef<c10::IValue> given);

  /// Makes result `index` so, or checks that the caller's is. Empty `strides` mean the options' own.
  void shape(size_t index, at::IntArrayRef sizes, at::IntArrayRef strides, const at::TensorOptions& options);
  /// Raises if the caller gave result `index` in another dtype.
  void check_dtype(size_t index, at::ScalarType type) const;
  /// Takes a result that the kernel allocated. If the caller gave a tensor, a copy is queued, which
  /// then fuses with the kernel.
  void deliver(size_t index, Tensor result);

  const Tensor& operator[](size_t index) const { return tensors_.at(index); }

 private:
  Form form_;
  std::array<Tensor, 3> tensors_;
};

}  // namespace pumice::pytorch
