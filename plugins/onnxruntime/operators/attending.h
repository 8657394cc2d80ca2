#pragma once

#include "call.h"
#include "ops/products/attention.h"

// What the attention operators share.
namespace pumice::onnx {

/// As (batch, head, position, feature). With three dimensions, the heads are side by side in the last.
View by_heads(const View& x, int64_t heads);

/// A first output of `rank` dimensions, and a view of it by heads, which has `shape`.
std::pair<View, View> result_by_heads(const Call& call, const Dims& shape, int rank);

/// (batch, head, query, key). Throws InvalidArgument if the query, the key and the value do not fit together.
Dims scores_shape(const ops::Attention& attention);

/// Gives `attention` what it writes, and returns the output with `rank` dimensions.
View add_output(const Call& call, ops::Attention& attention, int rank = 3);

/// ONNX Runtime's operators take a scale of zero for the usual one.
double scale_of(const Node& node, int64_t depth);

/// Uses the fused kernel if it can. A positive `cap` is a soft limit on the scores.
void attend(const Call& call, const ops::Attention& attention, float cap = 0);

/// Attention from its parts. Gives the scores once scaled, once capped, once masked, and as weights.
std::array<View, 4> attend_in_stages(const Call& call, const ops::Attention& attention, float cap);

}  // namespace pumice::onnx
