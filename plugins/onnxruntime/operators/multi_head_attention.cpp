// The attention operators that ONNX Runtime's optimiser makes of BERT, GPT-2, Whisper and diffusion models.

#include <cmath>

#include "operators/attending.h"
#include "operators/integers.h"
#include "operators/movement.h"
#include "operators/table.h"

namespace pumice::onnx {
namespace {

/// Whether the current key is padding. A vector holds each sequence's end, and may then hold each one's
/// start. A larger mask is (batch, key) or (batch, query, key).
Value is_padding(Expression& at, const View& mask, int64_t batch) {
  if (mask.rank() == 2) return at.read(with_ones(mask, 1, 2)) <= 0;
  if (mask.rank() == 3) return at.read(mask.repeat(1, 1)) <= 0;
  const int64_t size = mask.numel();
  if (mask.rank() != 1 || (size != batch && size != 2 * batch && size != 3 * batch + 2))
    fail("a mask of shape {} does not fit {} sequences", to_string(mask.shape), batch);
  const Value key = at.coordinate(3);
  const auto bound = [&](int64_t first) { return at.read(padded_to_rank(mask.slice(0, first, batch), 4)); };
  const Value is_late = key >= bound(0);
  return size == 2 * batch ? is_late | (key < bound(batch)) : is_late;
}

/// The optional inputs that change the scores.
struct Masks {
  std::optional<View> padding;
  std::optional<View> bias;
  /// The keys that come before the first query's own.
  int64_t past = 0;
};

View attend_with_masks(const Call& call, ops::Attention attention, const Masks& masks) {
  const Dims scores = scores_shape(attention);
  const bool is_causal = call.node.flag("unidirectional") && scores[2] > 1;
  attention.scale = scale_of(call.node, attention.query.shape[3]);
  attention.causal = is_causal && masks.past == 0;
  attention.mask = masks.bias;
  if (masks.padding || is_causal != attention.causal) {
    const bool varies_by_query = is_causal != attention.causal || masks.padding->rank() == 3;
    Dims shape{masks.padding ? scores[0] : 1, 1, varies_by_query ? scores[2] : 1, scores[3]};
    if (masks.bias) shape = broadcast(shape, masks.bias->shape);
    attention.mask = ops::empty(call.stream, DType::F32, shape);
    call.write(*attention.mask, [&](Expression& at) {
      Value added = masks.bias ? at.read(*masks.bias) : at.constant(0, DType::F32);
      if (masks.padding) {
        const Value filter =
            at.argument(call.node.find<float>("mask_filter_value").value_or(-10000), DType::F32);
        added = where(is_padding(at, *masks.padding, scores[0]), added + filter, added);
      }
      if (is_causal == attention.causal) return added;
      const Value key = at.coordinate(3);
      return where(key - at.extent(masks.past) <= at.coordinate(2), added, -INFINITY);
    });
  }
  View out = add_output(call, attention);
  attend(call, attention);
  return out;
}

namespace multi_head {

enum Input : uint8_t { kQuery, kKey, kValue, kBias, kPadding, kAddedScores, kPastKey, kPastValue };

/// The query, the key and the value by heads. Five dimensions are (batch, position, head, which, feature).
std::array<View, 3> unpacked(const Call& call) {
  const int64_t heads = call.node.integer("num_heads");
  const auto packed = [&](Input input, int64_t count, int64_t which) {
    const Dims& shape = call.shape(input);
    if (shape.size() != 5 || shape[3] != count)
      fail("shape {} does not pack {} tensors", to_string(shape), count);
    return call[input].select(3, which).transpose(1, 2);
  };
  if (!call.has(kKey)) return {packed(kQuery, 3, 0), packed(kQuery, 3, 1), packed(kQuery, 3, 2)};
  if (!call.has(kValue)) return {by_heads(call[kQuery], heads), packed(kKey, 2, 0), packed(kKey, 2, 1)};
  return {by_heads(call[kQuery], heads), by_heads(call[kKey], heads), by_heads(call[kValue], heads)};
}

void add_biases(const Call& call, std::array<View, 3>& parts) {
  int64_t first = 0;
  for (View& part : parts) {
    const int64_t size = part.shape[1] * part.shape[3];
    require(call.shape(kBias).size() == 1 && call.shape(kBias)[0] >= first + size, "its bias is too short");
    const View bias = call[kBias].slice(0, std::exchange(first, first + size), size);
    part = call.map(part.shape, [&](Expression& at) {
      const Value element = at.read(part);
      return element + at.read(bias.split(0, part.shape[1]).repeat(1, 1));
    });
    // A key and a value that come by heads are an earlier run's, and have their biases.
    if (call.has(kKey) && call.shape(kKey).size() == 4) break;
  }
}

Results run(const Call& call) {
  std::array<View, 3> parts = unpacked(call);
  if (call.has(kBias)) add_biases(call, parts);
  auto& [query, key, value] = parts;
  Masks masks{call.optional(kPadding), call.optional(kAddedScores)};
  if (call.has(kPastKey)) {
    masks.past = call.of_rank_at_least(4, kPastKey).shape[2];
    key = concatenate(call, {call[kPastKey], key}, 2);
    value = concatenate(call, {call.of_rank_at_least(4, kPastValue), value}, 2);
  }
  return {attend_with_masks(call, {query, key, value}, masks), key, value};
}

void check(const Node& node) {
  require_nothing_newer(node, kPastValue + 1, 3,
                        {"mask_filter_value", "num_heads", "scale", "unidirectional"});
}

}  // namespace multi_head

/// What is left of Attention and QAttention after their products.
namespace projected {

enum Input : uint8_t { kProjections, kPadding, kPast, kAddedScores };

Results run(const Call& call) {
  const View all = call.of_rank_at_least(3);
  const Integers sizes = call.node.find<Integers>("qkv_hidden_sizes").value_or(Integers(3, all.shape[2] / 3));
  require(sizes.size() == 3 && std::ranges::min(sizes) > 0 &&
              std::reduce(sizes.begin(), sizes.end()) == all.shape[2],
          "its {} features are not those of a query, a key and a value", all.shape[2]);
  const auto part = [&](int64_t first, int64_t size) {
    return by_heads(all.slice(2, first, size), call.node.integer("num_heads"));
  };
  ops::Attention attention{part(0, sizes[0]), part(sizes[0], sizes[1]), part(sizes[0] + sizes[1], sizes[2])};
  Masks masks{call.optional(kPadding), call.optional(kAddedScores)};
  if (!call.has(kPast) && !call.node.has_output(1)) return attend_with_masks(call, attention, masks);

  // Both caches are in one tensor.
  View present = concatenate(call, {attention.key.repeat(0, 1), attention.value.repeat(0, 1)}, 0);
  if (call.has(kPast)) {
    masks.past = call.of_rank_at_least(5, kPast).shape[3];
    present = concatenate(call, {call[kPast], present}, 3);
  }
  attention.key = present.select(0, 0);
  attention.value = present.select(0, 1);
  return {attend_with_masks(call, attention, masks), present};
}

void finish(Composition& parts, const Operand& projections, std::vector<Operand> others) {
  const DType dtype = parts.whole.outputs[0].dtype;
  others.insert(others.begin(), parts.cast(projections, dtype));
  const std::vector<DType> dtypes(parts.whole.has_output(1) ? 2 : 1, dtype);
  const auto results =
      parts.add("pumice.ProjectedAttention", std::move(others), dtypes, parts.whole.attributes);
  for (size_t index = 0; index < results.size(); ++index) parts.give(results[index], index);
}

void compose_float(Composition& parts) {
  finish(parts, parts.plus(parts.apply("MatMul", {parts[0], parts[1]}), parts[2]),
         {parts[3], parts[4], parts[5]});
}

void compose_quantized(Composition& parts) {
  const Operand product =
      scaled_product(parts, {parts[0], parts[3], parts[6]}, {parts[1], parts[4], parts[7]});
  finish(parts, parts.plus(product, parts[2]), {parts[5], parts[8]});
}

void check(const Node& node) {
  require_nothing_newer(node, kAddedScores + 1, 2,
                        {"mask_filter_value", "num_heads", "qkv_hidden_sizes", "scale", "unidirectional"});
  require_rank_at_most(3, node.inputs[kPadding]);
}

}  // namespace projected
}  // namespace

Table multi_head_attention_operators() {
  return {
      {"com.microsoft.Attention", composed(projected::compose_float)},
      {"com.microsoft.MultiHeadAttention", {multi_head::run, multi_head::check}},
      {"com.microsoft.QAttention", composed(projected::compose_quantized)},
      {"pumice.ProjectedAttention", {projected::run, projected::check}},
  };
}

}  // namespace pumice::onnx
