#pragma once

#include <set>

#include "node.h"

namespace pumice::onnx {

using Names = std::set<std::string, std::less<>>;

/// Rewrites a subgraph's `nodes` so that its float16 values are float32 wherever fusion keeps them out of
/// memory, or they are few. Exporters spell norms and attention out in steps that would overflow otherwise.
///
/// The graph alone decides, so results are the same whether or not fusion then happens. `inputs` and
/// `outputs` keep their dtypes.
std::vector<Node> widen_inner_values(std::vector<Node> nodes, const Names& inputs, const Names& outputs);

}  // namespace pumice::onnx
