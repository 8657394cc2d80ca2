#pragma once

#include <optional>

#include "ops/random/random.h"

namespace pumice::ops {

/// softmax(scale · query · keyᵀ + mask) · value. Memory grows with the lengths, not with their product.
struct Attention {
  View query;  ///< (batch, head, query, depth)
  /// (batch, head, key, depth) and (batch, head, key, feature). With fewer heads than the query has, each
  /// serves a run of the query's.
  View key;
  View value;
  /// Broadcasts to (batch, head, query, key).
  std::optional<View> mask;
  /// Query `i` sees only keys 0 to `i`.
  bool causal = false;
  double scale = 1;
  /// The chance that a weight is dropped.
  double dropout = 0;
  Draw draw{};
  /// What the forward pass writes and the backward pass reads: (batch, head, query, feature), and each
  /// query's log-sum-exp, in float32. A query that sees no key gives zeros.
  View output;
  View log_sum_exp;
  /// Likewise, what rounding took from each log-sum-exp. Beside large scores, or under a mask of -1e9, that
  /// is the sum's whole logarithm. So a backward pass that lacks this first computes the scores once more.
  std::optional<View> log_sum_exp_error;
  /// For the forward pass, on a cache with room to spare: the keys from here on are never read. With few
  /// queries this is an argument, so that one plan serves each count.
  std::optional<int64_t> key_count;
};

struct AttentionGradients {
  std::optional<View> query;
  std::optional<View> key;
  std::optional<View> value;
};

/// The same attention, with only the keys that count.
Attention without_spare_keys(Attention attention);

bool has_attention_kernel(const Stream& stream, DType dtype);
void attention(Stream& stream, const Attention& attention);
void attention_backward(Stream& stream, const Attention& attention, const View& output_gradient,
                        const AttentionGradients& gradients);

}  // namespace pumice::ops
