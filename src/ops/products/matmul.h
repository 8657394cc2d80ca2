#pragma once

#include <functional>
#include <optional>

#include "ops/map.h"
#include "ops/products/precision.h"

namespace pumice::ops {

/// One of the three tensors of a contraction: its shape, and which of its dimensions make up each axis.
struct Axes {
  Dims shape;
  Dims batch;
  Dims first;
  Dims second;
};

/// A node of the Matmul family, in the caller's order of dimensions:
/// `c[batch, m, n]` is the sum over `k` of `a[batch, m, k] * b[batch, n, k]`.
struct Contraction {
  std::string_view name;
  /// What is multiplied and summed.
  DType type;
  Axes a;
  std::function<Value(Expression&)> load_a;
  Axes b;
  std::function<Value(Expression&)> load_b;
  Axes c;
  std::function<void(Expression&, Value sum)> store;
  Precision precision = Precision::AsSet;
};

void contract(Stream& stream, const Contraction& contraction);

/// Makes a product `scale * product + weight * addend`. A zero weight ignores the addend, even a NaN.
struct Accumulate {
  View addend;
  Scalar weight = 1;
  Scalar scale = 1;
};

/// (..., m, k) times (..., k, n). The leading dimensions broadcast to those of `out`.
void matmul(Stream& stream, std::string_view name, const View& out, const View& a, const View& b,
            const std::optional<Accumulate>& accumulate = std::nullopt,
            Precision precision = Precision::AsSet);

}  // namespace pumice::ops
