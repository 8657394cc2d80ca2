#pragma once

#include "tile/computation.h"

namespace pumice::tile {

/// What a name or an expression stands for. A constant has no dtype until it meets a tensor.
using Meaning = std::variant<Scalar, TensorId>;

// All of these throw InvalidArgument, with a cause that still lacks its place in the source.

/// Folds the call, or adds it to `computation`. The function must exist, and take this many arguments.
Meaning apply_function(Computation& computation, std::string_view function,
                       std::span<const Meaning> arguments);
Meaning apply_elementwise(Computation& computation, Elementwise function, std::span<const Meaning> arguments);

/// A constant becomes a tensor of rank 0.
TensorId as_tensor(Computation& computation, const Meaning& meaning);
/// `role` is what an error calls it.
int64_t as_integer(const Meaning& meaning, std::string_view role);
/// Likewise, but it may not be negative.
int64_t as_size(const Meaning& meaning);

DType result_type(const Computation& computation, Elementwise function, std::span<const Meaning> arguments);

}  // namespace pumice::tile
