#pragma once

#include <functional>
#include <optional>

#include "ops/map.h"

namespace pumice::ops {

using graph::Reducer;

/// A node of the Reduce family, in the caller's order of dimensions.
struct Reduction {
  std::string_view name;
  /// Gives the shape, and the order in memory that the kernel should follow.
  View like;
  Dims dims;
  std::array<Reducer, 3> reducers;
  /// Yields what the reducers take.
  std::function<void(Expression&)> load;
  /// Is given the reducers' results. Its shape has 1 in place of each of `dims`.
  std::function<void(Expression&)> finish;
  /// Optional. Visits each element again, and is given what `finish` yields.
  std::function<void(Expression&)> revisit;
};

void reduce(Stream& stream, const Reduction& reduction);

/// The ports and reducers that apply one reducer to a value of `type`, or to each part of a complex one.
struct ByParts {
  std::array<Reducer, 3> reducers(Reducer reducer) const {
    return {reducer, is_complex(type) ? reducer : Reducer::None};
  }
  void yield(Expression& at, Value value) const;
  /// Result `number` of the `count` that the reducer gives.
  Value given(Expression& at, int number = 0, int count = 1) const;

  DType type;
};

/// `shape`, with 1 in place of each of `dims`.
Dims reduced_shape(Dims shape, const Dims& dims);

// The outputs below have the input's rank, with 1 in place of each of `dims`. Elements are converted to
// the output's dtype before they are summed or multiplied.

/// For Sum, Product, Max and Min.
void fold(Stream& stream, std::string_view name, Reducer reducer, const View& out, const View& input,
          const Dims& dims);
void mean(Stream& stream, const View& out, const View& input, const Dims& dims);
void any(Stream& stream, const View& out, const View& input, const Dims& dims);
void all(Stream& stream, const View& out, const View& input, const Dims& dims);
void vector_norm(Stream& stream, const View& out, const View& input, const Dims& dims, double order);

/// For ArgMax and ArgMin. An index is the element's row-major position within `dims`.
void find_extreme(Stream& stream, std::string_view name, Reducer reducer, const std::optional<View>& values,
                  const View& indices, const View& input, const Dims& dims);

struct Spread {
  /// Taken off the number of elements, which then divides the sum of squared deviations.
  double correction = 1;
  bool square_root = false;
};
void variance(Stream& stream, const View& out, const std::optional<View>& mean, const View& input,
              const Dims& dims, Spread spread);

}  // namespace pumice::ops
