#include "ops/attention.h"

#include <cmath>

#include "operators/movement.h"
#include "operators/products.h"
#include "operators/table.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/softmax.h"

namespace pumice::onnx {
namespace {

/// As (batch, head, position, feature). With three dimensions, the heads are side by side in the last.
View by_heads(const Call& call, const View& x, std::string_view head_count) {
  if (x.rank() == 4) return x;
  const int64_t heads = call.node.find<int64_t>(head_count).value_or(0);
  if (x.rank() != 3 || heads < 1 || x.shape[2] % heads != 0)
    fail("shape {} does not hold {} heads", to_string(x.shape), heads);
  return x.split(2, heads).transpose(1, 2);
}

/// The first output, laid out as the first input is, and a view of it by heads.
std::pair<View, View> result_by_heads(const Call& call, const Dims& shape) {
  if (call.shape(0).size() == 4) {
    const View out = call.result(shape);
    return {out, out};
  }
  const View out = call.result({shape[0], shape[2], shape[1] * shape[3]});
  return {out, out.split(2, shape[1]).transpose(1, 2)};
}

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };

View with_past(const Call& call, AttentionInput present, AttentionInput past) {
  const View latest = by_heads(call, call[present], "kv_num_heads");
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

/// Attention from its parts. Gives the scores, at the stage that the node asks for.
View attend_in_stages(const Call& call, const ops::Attention& attention) {
  const int64_t groups = attention.key.shape[1];
  const auto grouped = [&](const View& view) { return view.split(1, groups); };
  const Dims shape = attention.query.shape.slice(0, 3) + Dims{attention.key.shape[2]};
  // Scores may be beyond float16 until they are scaled, and again once they are masked.
  const DType wide = arithmetic_type(attention.query.dtype);
  const View products = call.reshape(
      matrix_product(call, grouped(attention.query), grouped(attention.key.transpose(2, 3)), wide), shape);
  const auto stage = [&](const View& previous, const std::function<Value(Expression&, Value)>& change) {
    View next = ops::empty(call.stream, previous.dtype, shape);
    call.write(next, [&](Expression& at) { return change(at, at.read(previous)); });
    return next;
  };
  const float cap = call.node.real("softcap");
  const View scaled =
      stage(products, [&](Expression& at, Value x) { return x * at.argument(attention.scale, x.type()); });
  const View capped =
      cap > 0 ? stage(scaled, [&](Expression& /*at*/, Value x) { return cap * tanh(x / cap); }) : scaled;
  const View biased =
      attention.mask ? stage(capped, [&](Expression& at, Value x) { return x + at.read(*attention.mask); })
                     : capped;
  const View shares = call.result(shape);
  ops::softmax(call.stream, ops::Softmax::Plain, shares, biased, 3);
  // A query that sees no key gives zeros, as in the fused kernel.
  const View weights =
      stage(shares, [&](Expression& at, Value x) { return where(at.read(biased) == -INFINITY, 0, x); });
  ops::matmul(call.stream, call.node.type, grouped(attention.output), grouped(weights),
              grouped(attention.value));
  const View wanted =
      std::array{scaled, capped, biased, weights}.at(call.node.integer("qk_matmul_output_mode"));
  return call.map(shape, [&](Expression& at) { return at.read(wanted); });
}

Results attend(const Call& call) {
  ops::Attention attention{by_heads(call, call[kQuery], "q_num_heads"), with_past(call, kKey, kPastKey),
                           with_past(call, kValue, kPastValue)};
  const Dims& query = attention.query.shape;
  const Dims& value = attention.value.shape;
  require(value[1] > 0 && query[1] > 0 && query[1] % value[1] == 0,
          "{} heads cannot share {} heads of values", query[1], value[1]);
  ops::require_shape(call.node.type, "the key", attention.key, {query[0], value[1], value[2], query[3]});
  attention.mask = attention_bias(call, {query[0], query[1], query[2], value[2]});
  attention.scale = call.node.find<float>("scale").value_or(1 / std::sqrt(query[3]));
  const auto [out, heads] = result_by_heads(call, query.slice(0, 3) + Dims{value[3]});
  attention.output = heads;
  if (!ops::has_attention_kernel(call.stream, out.dtype) || call.node.has_output(3) ||
      call.node.real("softcap") > 0 || heads.numel() == 0 || attention.key.numel() == 0) {
    return {out, attention.key, attention.value, attend_in_stages(call, attention)};
  }
  attention.log_sum_exp = ops::empty(call.stream, DType::F32, query.slice(0, 3));
  ops::attention(call.stream, attention);
  return {out, attention.key, attention.value};
}

void check_attention(const Node& node) {
  require<Unsupported>(node.inputs[kQuery].dtype == node.inputs[kValue].dtype,
                       "its values have a dtype of their own");
  require<Unsupported>(node.find<int64_t>("softmax_precision") != ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE,
                       "its softmax is in float64");
}

View rotary_embedding(const Call& call) {
  const View x = by_heads(call, call[0], "num_heads");
  const int64_t width =
      call.node.flag("rotary_embedding_dim") ? call.node.integer("rotary_embedding_dim") : x.shape[3];
  require(width > 0 && width <= x.shape[3] && width % 2 == 0, "{} of {} features cannot be rotated", width,
          x.shape[3]);
  const auto half = [&](const View& view, int number) {
    return call.node.flag("interleaved") ? view.slice(3, number, width / 2, 2)
                                         : view.slice(3, number * width / 2, width / 2);
  };
  // A cache is (batch, position, angle), or else it has a row for each of the position ids.
  const auto cached = [&](Expression& at, size_t index) {
    const View cache = call.of_rank_at_least(call.has(3) ? 2 : 3, index);
    require(cache.shape.back() >= width / 2, "a cache has {} angles, and needs {}", cache.shape.back(),
            width / 2);
    const View angles = cache.slice(cache.rank() - 1, 0, width / 2);
    if (!call.has(3)) return at.read(angles.repeat(1, 1));
    const ops::Subscript row{call.of_rank_at_least(2, 3).repeat(1, 1).repeat(3, 1), cache.shape[0],
                             cache.strides[0]};
    const View first = angles.select(0, 0);
    return at.read(first, ops::follow(at, call.node.type, first, {&row, 1}));
  };
  const auto [out, heads] = result_by_heads(call, x.shape);
  ops::for_each(call.stream, call.node.type, half(heads, 0), [&](Expression& at) {
    const Value cosine = cached(at, 1);
    const Value sine = cached(at, 2);
    const Value real = at.read(half(x, 0));
    const Value imaginary = at.read(half(x, 1));
    at.write(half(heads, 0), cosine * real - sine * imaginary);
    at.write(half(heads, 1), sine * real + cosine * imaginary);
  });
  call.copy(heads.slice(3, width, x.shape[3] - width), x.slice(3, width, x.shape[3] - width));
  return out;
}

}  // namespace

Table attention_operators() {
  return {
      {"Attention", {attend, check_attention}},
      {"RotaryEmbedding", {rotary_embedding}},
  };
}

}  // namespace pumice::onnx
