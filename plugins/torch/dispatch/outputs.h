#pragma once

#include "bridge.h"

namespace pumice::pytorch {

/// `add(a, b)`, `a.add_(b)` or `add(a, b, out=c)`.
enum class Form : uint8_t { Functional, InPlace, Out };

/// The results of one call. It hides the form from kernels, so that one kernel serves all three.
class Outputs {
 public:
  /// `given` holds the tensors that the caller wants written.
  Outputs(Form form, c10::ArrayRef<c10::IValue> given, size_t count);

  /// Makes result `index` so, or checks that the caller's is. Empty `strides` mean the options' own.
  void shape(size_t index, at::IntArrayRef sizes, at::IntArrayRef strides, const at::TensorOptions& options);
  /// Raises if the caller gave result `index` in another dtype.
  void check_dtype(size_t index, at::ScalarType type) const;
  /// Takes a result that the kernel allocated. If the caller gave a tensor, a copy is queued, which
  /// then fuses with the kernel.
  void deliver(size_t index, Tensor result);

  /// For the few operators that also return numbers. They have no other forms.
  void deliver(size_t index, int64_t number) { results_[index] = number; }

  const Tensor& operator[](size_t index) const { return results_[index].toTensor(); }
  c10::IValue take(size_t index) { return std::move(results_[index]); }

 private:
  Form form_;
  c10::SmallVector<c10::IValue, 3> results_;
};

/// A new tensor of the operands' broadcast shape, laid out as PyTorch lays out an elementwise result.
Tensor empty_for(at::TensorList operands, at::ScalarType type);

}  // namespace pumice::pytorch
