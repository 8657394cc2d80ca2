#pragma once

#include "tile/program.h"

namespace pumice::tile {

/// What a name or an expression stands for. A constant has no dtype until it meets a tensor.
using Meaning = std::variant<Scalar, TensorId>;

// All of these throw InvalidArgument, with a cause that still lacks its place in the source.

/// Folds the call, or adds it to `program`. The function must exist, and take this many arguments.
Meaning apply_function(Program& program, std::string_view function, std::span<const Meaning> arguments);
Meaning apply_elementwise(Program& program, Elementwise function, std::span<const Meaning> arguments);

/// A constant becomes a tensor of rank 0.
TensorId as_tensor(Program& program, const Meaning& meaning);
/// `role` is what an error calls it.
int64_t as_integer(const Meaning& meaning, std::string_view role);
/// Likewise, but it may not be negative.
int64_t as_size(const Meaning& meaning);

DType result_type(const Program& program, Elementwise function, std::span<const Meaning> arguments);

}  // namespace pumice::tile
