#pragma once

#include "graph/node.h"
#include "vulkan/kernels/common/kernel_writer.h"

namespace pumice::vulkan {

/// Writes the GLSL that runs `reducers` side by side on what the port `x` yields:
///
///   struct State;
///   State identity();
///   State lift(x_Yields values);
///   State combine(State a, State b);
///   #define RESULTS(state)   // the results, separated by commas
///
/// Returns the results' types.
std::vector<DType> write_reducers(KernelWriter& out, std::span<const graph::Reducer> reducers,
                                  std::span<const DType> yields);

/// No reducer's state is larger.
inline constexpr int64_t kReducerStateBytes = 24;

}  // namespace pumice::vulkan
