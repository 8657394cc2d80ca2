#include <cmath>

#include "operators/attending.h"
#include "operators/movement.h"
#include "operators/table.h"

namespace pumice::onnx {
namespace {

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };

View with_past(const Call& call, AttentionInput present, AttentionInput past) {
  const View latest = by_heads(call[present], call.node.find<int64_t>("kv_num_heads").value_or(0));
  return call.has(past) ? concatenate(call, {call.of_rank_at_least(4, past), latest}, 2) : latest;
}

/// All that is added to the scores, if anything is. It broadcasts to `scores`, (batch, head, query, key).
std::optional<View> attention_bias(const Call& call, const Dims& scores) {
  const bool is_causal = call.node.flag("is_causal");
  if (!call.has(kMask) && !call.has(kLengths) && !is_causal) return std::nullopt;
  const std::optional<View> mask =
      call.has(kMask) ? std::optional(call.of_rank_at_least(1, kMask)) : std::nullopt;
  Dims shape{call.has(kLengths) ? scores[0] : 1, 1, scores[2], scores[3]};
  if (mask) shape = broadcast(shape, mask->shape.slice(0, mask->rank() - 1) + Dims{1});
  return call.map(shape, [&](Expression& at) {
    const Value key = at.coordinate(3);
    Value bias = at.constant(0, DType::F32);
    if (mask) {
      // The keys past the end of a short mask are hidden.
      const Value is_covered = key < at.extent(mask->shape.back());
      const Value entry =
          at.read(mask->slice(mask->rank() - 1, 0, scores[3]), {.guard = is_covered, .bounds = mask->span()});
      bias = mask->dtype == DType::Bool ? where(entry, bias, -INFINITY) : where(is_covered, entry, -INFINITY);
    }
    if (is_causal) {
      const Value query = at.coordinate(2);
      bias =
          where(key <= query + at.extent(call.has(kPastKey) ? call.shape(kPastKey)[2] : 0), bias, -INFINITY);
    }
    if (call.has(kLengths)) bias = where(key < at.read(padded_to_rank(call[kLengths], 4)), bias, -INFINITY);
    return bias;
  });
}

Results standard_attention(const Call& call) {
  ops::Attention attention{by_heads(call[kQuery], call.node.find<int64_t>("q_num_heads").value_or(0)),
                           with_past(call, kKey, kPastKey), with_past(call, kValue, kPastValue)};
  attention.mask = attention_bias(call, scores_shape(attention));
  attention.scale = call.node.find<float>("scale").value_or(1 / std::sqrt(attention.query.shape[3]));
  const View out = add_output(call, attention, call.shape(kQuery).size());
  const float cap = call.node.real("softcap");
  if (!call.node.has_output(3)) {
    attend(call, attention, cap);
    return {out, attention.key, attention.value};
  }
  const View scores = attend_in_stages(call, attention, cap).at(call.node.integer("qk_matmul_output_mode"));
  return {out, attention.key, attention.value,
          call.map(scores.shape, [&](Expression& at) { return at.read(scores); })};
}

void check_attention(const Node& node) {
  require<Unsupported>(node.inputs[kQuery].dtype == node.inputs[kValue].dtype,
                       "its values have a dtype of their own");
  require<Unsupported>(node.find<int64_t>("softmax_precision") != ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE,
                       "its softmax is in float64");
}

}  // namespace

Table attention_operators() { return {{"Attention", {standard_attention, check_attention}}}; }

}  // namespace pumice::onnx
