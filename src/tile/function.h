#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/map.h"
#include "tile/source_error.h"
#include "tile/tensor_type.h"

namespace pumice::tile {

/// A function in the Tile language, which docs/tile.md describes. Thread-safe, and cheap to copy.
///
/// Inputs may have any strides. The tensors that a call writes are the caller's, and may overlap nothing else
/// in the call. If the inputs do not fit the function, a call throws SourceError and queues nothing.
class Function {
 public:
  /// Throws SourceError.
  explicit Function(std::string_view source);

  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;
  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const;

  /// Queues the function, and gives its outputs as new contiguous tensors.
  std::vector<graph::View> operator()(ops::Stream& stream, std::span<const graph::View> inputs) const;
  /// Likewise, into outputs that have `output_types`.
  void run(ops::Stream& stream, std::span<const graph::View> inputs,
           std::span<const graph::View> outputs) const;

  /// Each has an entry for every input, or for every output, or is empty.
  struct Gradients {
    /// An absent one is zero.
    std::vector<std::optional<graph::View>> of_outputs;
    /// Where to write those that are wanted. That of an integer is zero.
    std::vector<std::optional<graph::View>> of_inputs;
    /// What the function gave. Whatever else the gradients need is computed again.
    std::vector<std::optional<graph::View>> outputs;
  };
  void differentiate(ops::Stream& stream, std::span<const graph::View> inputs,
                     const Gradients& gradients) const;
  /// Which outputs are worth keeping for `differentiate`.
  std::vector<bool> outputs_that_gradients_read(std::span<const TensorType> inputs) const;

 private:
  class Computations;
  std::shared_ptr<Computations> computations_;
};

/// An input that is a constant, and so can be a size.
inline graph::View integer_input(int64_t value) { return {nullptr, DType::I64, value}; }

std::vector<TensorType> types_of(std::span<const graph::View> tensors);

}  // namespace pumice::tile
