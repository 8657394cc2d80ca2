#pragma once

#include <ATen/OpMathType.h>

#include "bridge.h"

namespace pumice::pytorch {

/// A 16-bit input may have float32 parameters. No other mix is allowed.
inline void check_norm_parameters(const Tensor& input,
                                  std::initializer_list<std::optional<Tensor>> parameters) {
  for (const std::optional<Tensor>& parameter : parameters) {
    if (!parameter || !parameter->defined()) continue;
    const at::ScalarType type = parameter->scalar_type();
    if (type != input.scalar_type() && type != at::toOpMathType(input.scalar_type())) {
      throw InvalidArgument(
          c10::str("expected parameters of dtype ", input.scalar_type(), ", but got ", type));
    }
  }
}

}  // namespace pumice::pytorch
