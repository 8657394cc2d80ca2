#include "operators/attending.h"

#include <cmath>

#include "operators/products.h"
#include "ops/products/matmul.h"
#include "ops/reductions/reduction.h"
#include "ops/reductions/softmax.h"

namespace pumice::onnx {
namespace {

/// The largest share is the exponential of the largest score, less this.
void write_log_sum_exp(const Call& call, const View& out, const View& scores, const View& shares) {
  const auto load = [&](Expression& at) {
    at.yield(at.read(scores));
    at.yield(at.read(shares).to(scores.dtype));
  };
  const auto finish = [&](Expression& at) {
    const Value largest = at.given(0, scores.dtype);
    at.write(out.repeat(3, 1), largest - log(at.given(1, scores.dtype).to(DType::F32)));
  };
  ops::reduce(call.stream,
              {call.node.type, scores, {3}, {graph::Reducer::Max, graph::Reducer::Max}, load, finish});
}

}  // namespace

View by_heads(const View& x, int64_t heads) {
  if (x.rank() == 4) return x;
  if (x.rank() != 3 || heads < 1 || x.shape[2] % heads != 0)
    fail("shape {} does not hold {} heads", to_string(x.shape), heads);
  return x.split(2, heads).transpose(1, 2);
}

std::pair<View, View> result_by_heads(const Call& call, const Dims& shape, int rank) {
  const View out = call.result(rank == 4 ? shape : Dims{shape[0], shape[2], shape[1] * shape[3]});
  return {out, by_heads(out, shape[1])};
}

Dims scores_shape(const ops::Attention& attention) {
  const Dims& query = attention.query.shape;
  const Dims& value = attention.value.shape;
  require(value[1] > 0 && query[1] > 0 && query[1] % value[1] == 0,
          "{} heads cannot share {} heads of values", query[1], value[1]);
  ops::require_shape("attention", "the key", attention.key, {query[0], value[1], value[2], query[3]});
  return {query[0], query[1], query[2], value[2]};
}

View add_output(const Call& call, ops::Attention& attention, int rank) {
  const Dims queries = scores_shape(attention).slice(0, 3);
  const auto [out, heads] = result_by_heads(call, queries + Dims{attention.value.shape[3]}, rank);
  attention.output = heads;
  attention.log_sum_exp = ops::empty(call.stream, DType::F32, queries);
  return out;
}

double scale_of(const Node& node, int64_t depth) {
  const float given = node.find<float>("scale").value_or(0);
  return given != 0 ? given : 1 / std::sqrt(depth);
}

void attend(const Call& call, const ops::Attention& attention, float cap) {
  if (ops::has_attention_kernel(call.stream, attention.query.dtype) && cap <= 0 &&
      attention.output.numel() > 0 && attention.key.numel() > 0) {
    ops::attention(call.stream, attention);
  } else {
    attend_in_stages(call, ops::without_spare_keys(attention), cap);
  }
}

std::array<View, 4> attend_in_stages(const Call& call, const ops::Attention& attention, float cap) {
  const int64_t groups = attention.key.shape[1];
  const auto grouped = [&](const View& view) { return view.split(1, groups); };
  const Dims shape = scores_shape(attention);
  // Scores may be beyond float16 until they are scaled, and again once they are masked.
  const DType wide = arithmetic_type(attention.query.dtype);
  const View products = call.reshape(
      matrix_product(call, grouped(attention.query), grouped(attention.key.transpose(2, 3)), wide), shape);
  const auto stage = [&](const View& previous, const std::function<Value(Expression&, Value)>& change) {
    View next = ops::empty(call.stream, previous.dtype, shape);
    call.write(next, [&](Expression& at) { return change(at, at.read(previous)); });
    return next;
  };
  const View scaled =
      stage(products, [&](Expression& at, Value x) { return x * at.argument(attention.scale, x.type()); });
  const View capped =
      cap > 0 ? stage(scaled, [&](Expression& /*at*/, Value x) { return cap * tanh(x / cap); }) : scaled;
  const View masked = stage(capped, [&](Expression& at, Value x) {
    if (attention.mask) x = x + at.read(*attention.mask);
    if (!attention.causal) return x;
    const Value key = at.coordinate(3);
    return where(key <= at.coordinate(2), x, -INFINITY);
  });
  const View shares = ops::empty(call.stream, attention.query.dtype, shape);
  ops::softmax(call.stream, ops::Softmax::Plain, shares, masked, 3);
  if (shape[3] > 0) write_log_sum_exp(call, attention.log_sum_exp, masked, shares);
  // A query that sees no key gives zeros, as in the fused kernel.
  const View weights =
      stage(shares, [&](Expression& at, Value x) { return where(at.read(masked) == -INFINITY, 0, x); });
  ops::matmul(call.stream, call.node.type, grouped(attention.output), grouped(weights),
              grouped(attention.value));
  return {scaled, capped, masked, weights};
}

}  // namespace pumice::onnx
