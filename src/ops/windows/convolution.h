#pragma once

#include <optional>

#include "ops/products/precision.h"
#include "ops/windows/sliding.h"

namespace pumice::ops {

/// A convolution in one to three dimensions, from an input (batch, channels, ...) and a weight
/// (filters, channels / groups, ...) to an output (batch, filters, ...).
///
/// A transposed convolution is `convolution_input_gradient`.
struct Convolution {
  Sliding sliding;
  int64_t groups = 1;
  /// Whether the output may lack its last positions, as a transposed convolution's output padding can imply.
  bool may_crop = false;
  /// The padding after each dimension, if that is not the same as before it.
  Dims end_padding;
  /// Whether gradients will be taken through the output. They magnify its rounding, so less is allowed.
  bool is_differentiated = false;
  Precision precision = Precision::AsSet;

  /// Throws InvalidArgument if the shapes do not fit together.
  Dims output_shape(const Dims& input, const Dims& weight) const;
};

/// `out` has the dtype of the others, or the wider one in which they are summed.
void convolution(Stream& stream, const Convolution& convolution, const View& out, const View& input,
                 const View& weight, const std::optional<View>& bias);

/// `bias`, if any, has an element for each of the input's channels.
void convolution_input_gradient(Stream& stream, const Convolution& convolution, const View& input_gradient,
                                const View& output_gradient, const View& weight,
                                const std::optional<View>& bias);

void convolution_weight_gradient(Stream& stream, const Convolution& convolution, const View& weight_gradient,
                                 const View& output_gradient, const View& input);

}  // namespace pumice::ops
