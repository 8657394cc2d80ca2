#include "ops/products/attention.h"

#include <cmath>
#include <utility>

#include "base/check.h"
#include "ops/reductions/reduction.h"

namespace pumice::ops {
namespace {

using graph::Port;

constexpr std::string_view kAttention = "attention";
constexpr DType kSums = DType::F32;
// Inside, heads are two dimensions: (batch, key's head, query's head within that, position, feature).
constexpr int kSharing = 2;
constexpr int kKey = 4;

void check(const Stream& stream, const Attention& attention) {
  const Dims& query = attention.query.shape;
  const Dims& value = attention.value.shape;
  if (query.size() != 4 || value.size() != 4 || value[1] < 1 || query[1] % value[1] != 0) {
    fail(
        "{}: expected 4 dimensions, with heads that divide, but got a query of shape {} and a value of shape "
        "{}",
        kAttention, to_string(query), to_string(value));
  }
  require_shape(kAttention, "the key", attention.key, {query[0], value[1], value[2], query[3]});
  require_shape(kAttention, "the value", attention.value, {query[0], value[1], value[2], value[3]});
  require_shape(kAttention, "the output", attention.output, {query[0], query[1], query[2], value[3]});
  require_shape(kAttention, "the log-sum-exp", attention.log_sum_exp, query.slice(0, 3));
  if (const std::optional<int64_t> count = attention.key_count)
    require(*count >= 1 && *count <= value[2], "{}: {} of {} keys cannot count", kAttention, *count,
            value[2]);
  const DType dtype = attention.query.dtype;
  require(attention.key.dtype == dtype && attention.value.dtype == dtype,
          "{}: expected one dtype, but got {}, {} and {}", kAttention, name_of(dtype),
          name_of(attention.key.dtype), name_of(attention.value.dtype));
  require(attention.dropout >= 0 && attention.dropout <= 1, "{}: expected a dropout from 0 to 1, but got {}",
          kAttention, attention.dropout);
  require<Unsupported>(has_attention_kernel(stream, dtype), "there is no fused kernel for {} here",
                       name_of(dtype));
  require<Unsupported>(attention.query.numel() > 0 && attention.value.numel() > 0, "a tensor is empty");
}

/// Builds the node of each pass.
class Passes {
 public:
  explicit Passes(const Attention& attention)
      : attention_(attention),
        heads_(attention.key.shape[1]),
        pairs_(by_query(attention.log_sum_exp).shape + Dims{attention.key.shape[2]}) {}

  graph::Node forward() const {
    Expression pair(pairs_, {3, 1, 1});
    pair.yield(logit(pair).to(kSums));
    pair.yield(factor(pair));
    return make_node(kAttention, graph::Attention{attention_.causal}, load(by_query(attention_.query)),
                     load(by_key(attention_.key)), load(by_key(attention_.value)), pair.finish(),
                     store_log_sum_exp({3, 1}), store(by_query(attention_.output), {3, 1, 1}));
  }

  /// The queries of all heads that share their keys go together, so that each key is loaded once.
  graph::Node split_forward() const {
    Expression length({});
    length.yield(length.argument(attention_.key_count.value_or(pairs_[kKey]), DType::I32));
    Expression pair(pairs_, {2, 2, 1});
    const Value raised = logit(pair).to(kSums);
    pair.yield(attention_.causal ? where(pair.coordinate(kKey) > pair.coordinate(kKey - 1), -INFINITY, raised)
                                 : raised);
    return make_node(kAttention, graph::SplitAttention{}, length.finish(),
                     load(by_query(attention_.query), {2, 2, 1}), load(attention_.key, {2, 1, 1}),
                     load(attention_.value, {2, 1, 1}), pair.finish(), store_log_sum_exp({2, 2}),
                     store(by_query(attention_.output), {2, 2, 1}));
  }

  graph::Node backward(const View& output_gradient, const View& means,
                       const AttentionGradients& wanted) const {
    Expression pair(pairs_, {3, 1, 1});
    const Value kept = factor(pair);
    const Value share = probability(pair);
    const auto dropped = [&](Value value) { return attention_.dropout > 0 ? value * kept : value; };
    pair.yield(dropped(share).to(kSums));
    // This is the logit's gradient. The scale waits for the stores, so that a kernel that rounds it to 16
    // bits loses fewer small ones.
    pair.yield((share * (dropped(pair.given(1, kSums)) - read_for_query(pair, means))).to(kSums));

    const View query = by_query(attention_.query);
    return make_node(
        "attention_backward", graph::AttentionGradients{attention_.causal}, load(query),
        load(by_key(attention_.key)), load(by_query(output_gradient)), load(by_key(attention_.value)),
        pair.finish(), wanted.value ? store(*wanted.value, {2, 1, 1}) : discard(attention_.value, {2, 1, 1}),
        wanted.key ? store(*wanted.key, {2, 1, 1}, attention_.scale) : discard(attention_.key, {2, 1, 1}),
        wanted.query ? store(by_query(*wanted.query), {3, 1, 1}, attention_.scale)
                     : discard(query, {3, 1, 1}));
  }

 private:
  View by_query(const View& view) const { return view.split(1, heads_); }
  View by_key(const View& view) const { return view.repeat(kSharing, pairs_[kSharing]); }
  Value read_for_query(Expression& pair, const View& view) const {
    return pair.read(by_query(view).repeat(kKey, 1));
  }

  Value logit(Expression& pair) const {
    const Value scaled = pair.given(0, kSums) * pair.argument(attention_.scale, kSums);
    if (!attention_.mask) return scaled;
    return scaled +
           pair.read(by_query(attention_.mask->expand(attention_.log_sum_exp.shape + Dims{pairs_[kKey]})));
  }
  Value probability(Expression& pair) const {
    const Value raised = logit(pair);
    const Value shifted = raised - read_for_query(pair, attention_.log_sum_exp);
    const std::optional<View>& error = attention_.log_sum_exp_error;
    return exp(error ? shifted - read_for_query(pair, *error) : shifted);
  }
  /// What dropout multiplies a weight by.
  Value factor(Expression& pair) const {
    if (attention_.dropout == 0) return pair.constant(1, kSums);
    const Value keep = is_kept(pair, pairs_, attention_.dropout, attention_.draw);
    return keep * pair.argument(dropout_scale(attention_.dropout), kSums);
  }

  static Port store(const View& out, const Dims& axis_ranks, std::optional<double> scale = std::nullopt) {
    Expression element(out.shape, axis_ranks);
    const Value sum = element.given(0, kSums);
    element.write(out, scale ? sum * element.argument(*scale, kSums) : sum);
    return element.finish();
  }
  static Port discard(const View& like, const Dims& axis_ranks) {
    return Expression(like.shape, axis_ranks).finish();
  }

  Port store_log_sum_exp(const Dims& axis_ranks) const {
    Expression query(pairs_.slice(0, kKey), axis_ranks);
    const Value largest = query.given(0, kSums);
    const Value log_sum = query.given(1, kSums);
    const Value rounded = largest + log_sum;
    query.write(by_query(attention_.log_sum_exp), rounded);
    if (const std::optional<View>& error = attention_.log_sum_exp_error)
      query.write(by_query(*error), (largest - rounded) + log_sum);
    return query.finish();
  }

  static Port load(const View& operand, const Dims& axis_ranks = {3, 1, 1}) {
    Expression element(operand.shape, axis_ranks);
    element.yield(element.read(operand));
    return element.finish();
  }

  const Attention& attention_;
  int64_t heads_;
  Dims pairs_;
};

/// For each query, the mean of its weights' gradients under its softmax: the output times its gradient.
View mean_gradient(Stream& stream, const Attention& attention, const View& output_gradient) {
  View means = empty(stream, kSums, attention.log_sum_exp.shape);
  reduce(stream, {"attention_backward",
                  attention.output,
                  {3},
                  {Reducer::Sum},
                  [&](Expression& element) {
                    const Value output = element.read(attention.output);
                    element.yield(output * element.read(output_gradient));
                  },
                  [&](Expression& query) { query.write(means.repeat(3, 1), query.given(0, kSums)); }});
  return means;
}

Attention with_exact_log_sum_exp(Stream& stream, Attention known) {
  known.log_sum_exp = empty(stream, kSums, known.log_sum_exp.shape);
  known.log_sum_exp_error = empty(stream, kSums, known.log_sum_exp.shape);
  // Nothing reads this pass's output, so one feature will do.
  Attention again = known;
  again.value = known.value.slice(3, 0, 1);
  again.output = empty(stream, kSums, known.log_sum_exp.shape + Dims{1});
  stream.enqueue(Passes(again).forward());
  return known;
}

/// A tile of queries would be nearly empty, and there would be too few tiles to fill a device.
bool has_few_queries(const Stream& stream, const Attention& attention) {
  using graph::SplitAttention;
  constexpr int64_t kMostQueries = 8;
  const Dims& value = attention.value.shape;
  // Each slice keeps its sums, with a few more numbers, and a growing cache may have room for more slices.
  const int64_t scratch = attention.log_sum_exp.numel() * (value[3] + 8) * size_of(kSums) * 2 *
                          ceil_div(value[2], SplitAttention::kSlice);
  // A backward pass that trusts the log-sum-exp must round the scores just as this pass did.
  return attention.query.shape[2] <= kMostQueries && attention.dropout == 0 && !attention.log_sum_exp_error &&
         std::max(attention.key.shape[3], value[3]) <= SplitAttention::kWidest &&
         scratch <= stream.capabilities().most_scratch_bytes;
}

}  // namespace

Attention without_spare_keys(Attention attention) {
  const std::optional<int64_t> count = std::exchange(attention.key_count, std::nullopt);
  if (!count) return attention;
  if (const std::optional<View>& mask = attention.mask)
    attention.mask = mask->expand(broadcast(mask->shape, {attention.key.shape[2]}))
                         .slice(std::max(mask->rank(), 1) - 1, 0, *count);
  attention.key = attention.key.slice(2, 0, *count);
  attention.value = attention.value.slice(2, 0, *count);
  return attention;
}

bool has_attention_kernel(const Stream& stream, DType dtype) {
  return arithmetic_type(dtype) == kSums && stream.capabilities().attention;
}

void attention(Stream& stream, const Attention& attention) {
  check(stream, attention);
  stream.enqueue(has_few_queries(stream, attention) ? Passes(attention).split_forward()
                                                    : Passes(without_spare_keys(attention)).forward());
}

void attention_backward(Stream& stream, const Attention& attention, const View& output_gradient,
                        const AttentionGradients& gradients) {
  check(stream, attention);
  require_shape(kAttention, "the output's gradient", output_gradient, attention.output.shape);
  if (!attention.log_sum_exp_error)
    return attention_backward(stream, with_exact_log_sum_exp(stream, attention), output_gradient, gradients);
  const View means = mean_gradient(stream, attention, output_gradient);
  stream.enqueue(Passes(attention).backward(output_gradient, means, gradients));
}

}  // namespace pumice::ops
