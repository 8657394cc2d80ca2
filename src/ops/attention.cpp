#include "ops/attention.h"

#include <cmath>

#include "base/check.h"
#include "ops/reduction.h"

namespace pumice::ops {
namespace {

using graph::Port;
using Zeros = graph::Attention::Zeros;

constexpr std::string_view kAttention = "attention";
constexpr DType kSums = DType::F32;
// Inside, heads are two dimensions: (batch, key's head, query's head within that, position, feature).
constexpr int kSharing = 2;
constexpr int kQuery = 3;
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

/// Builds the ports that all passes share.
class Passes {
 public:
  explicit Passes(const Attention& attention)
      : attention_(attention),
        heads_(attention.key.shape[1]),
        pairs_(by_query(attention.log_sum_exp).shape + Dims{attention.key.shape[2]}) {}

  View by_query(const View& view) const { return view.split(1, heads_); }
  View by_key(const View& view) const { return view.repeat(kSharing, pairs_[kSharing]); }
  Value read_for_query(Expression& pair, const View& view) const {
    return pair.read(by_query(view).repeat(kKey, 1));
  }

  Value logit(Expression& pair) const {
    Value logit = pair.given(0, kSums) * pair.argument(attention_.scale, kSums);
    if (attention_.mask) {
      logit = logit +
              pair.read(by_query(attention_.mask->expand(attention_.log_sum_exp.shape + Dims{pairs_[kKey]})));
    }
    if (!attention_.causal) return logit;
    const Value query = pair.coordinate(kQuery);
    return where(pair.coordinate(kKey) <= query, logit, -INFINITY);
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

  /// The gradient of a score, from that of its weight, which is the second given value.
  Value score_gradient(Expression& pair, Value probability, Value kept, const View& means) const {
    const Value scaled = probability * pair.argument(attention_.scale, kSums);
    const Value gradient = kept * pair.given(1, kSums);
    return (scaled * (gradient - read_for_query(pair, means))).to(kSums);
  }

  /// A node whose rows are the dimension `rows`, which is kQuery or kKey. `factors` come in pairs, the
  /// query's and then the key's, and each pair makes a score. With `softmax`, it also stores the log-sum-exp.
  graph::Node pass(std::string_view name, int rows, std::initializer_list<View> factors,
                   const std::function<void(Expression&)>& weigh, const View& values, const View& out,
                   bool softmax = false) const {
    const bool by_keys = rows == kKey;
    const Zeros zeros = by_keys ? Zeros::BelowDiagonal : Zeros::AboveDiagonal;
    graph::Node node = make_node(name, graph::Attention{.scores = static_cast<uint8_t>(factors.size() / 2),
                                                        .softmax = softmax,
                                                        .zeros = attention_.causal ? zeros : Zeros::Nowhere});
    for (const View* pair = factors.begin(); pair != factors.end(); pair += 2) {
      node.ports.push_back(load(by_query(pair[0])));
      node.ports.insert(node.ports.end() - (by_keys ? 1 : 0), load(by_key(pair[1])));
    }
    node.ports.push_back(
        Expression::build(pairs_, {0, 1, 2, rows, by_keys ? kQuery : kKey}, {3, 1, 1}, weigh));
    node.ports.push_back(load((by_keys ? by_query(values) : by_key(values)).transpose(3, 4)));
    if (softmax) node.ports.push_back(store_log_sum_exp());
    node.ports.push_back(by_keys ? store(out, {2, 1, 1}) : store(by_query(out), {3, 1, 1}));
    return node;
  }

  /// One node for all the gradients. `weigh` yields a weight and then its score's gradient.
  graph::Node gradients(const View& output_gradient, const std::function<void(Expression&)>& weigh,
                        const AttentionGradients& wanted) const {
    const auto store_by_key = [&](const std::optional<View>& out, const View& like) {
      return out ? store(*out, {2, 1, 1}) : Expression(like.shape, {2, 1, 1}).finish();
    };
    return make_node("attention_backward", graph::AttentionGradients{attention_.causal},
                     load(by_query(attention_.query)), load(by_key(attention_.key)),
                     load(by_query(output_gradient)), load(by_key(attention_.value)),
                     Expression::build(pairs_, {0, 1, 2, kQuery, kKey}, {3, 1, 1}, weigh),
                     store_by_key(wanted.value, attention_.value), store_by_key(wanted.key, attention_.key),
                     wanted.query ? store(by_query(*wanted.query), {3, 1, 1})
                                  : Expression(by_query(attention_.query).shape, {3, 1, 1}).finish());
  }

 private:
  static Port store(const View& out, const Dims& axis_ranks) {
    Expression element(out.shape, axis_ranks);
    element.write(out, element.given(0, kSums));
    return element.finish();
  }

  Port store_log_sum_exp() const {
    Expression query(pairs_.slice(0, kKey), {3, 1});
    const Value largest = query.given(0, kSums);
    const Value log_sum = query.given(1, kSums);
    const Value rounded = largest + log_sum;
    query.write(by_query(attention_.log_sum_exp), rounded);
    if (const std::optional<View>& error = attention_.log_sum_exp_error)
      query.write(by_query(*error), (largest - rounded) + log_sum);
    return query.finish();
  }

  static Port load(const View& operand) {
    Expression element(operand.shape, {3, 1, 1});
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
  attention(stream, again);
  return known;
}

}  // namespace

bool has_attention_kernel(const Stream& stream, DType dtype) {
  return arithmetic_type(dtype) == kSums && stream.capabilities().attention;
}

void attention(Stream& stream, const Attention& attention) {
  check(stream, attention);
  const Passes passes(attention);
  const auto weigh = [&](Expression& pair) {
    pair.yield(passes.logit(pair).to(kSums));
    pair.yield(passes.factor(pair));
  };
  stream.enqueue(passes.pass(kAttention, kQuery, {attention.query, attention.key}, weigh, attention.value,
                             attention.output, /*softmax=*/true));
}

void attention_backward(Stream& stream, const Attention& attention, const View& output_gradient,
                        const AttentionGradients& gradients) {
  check(stream, attention);
  require_shape(kAttention, "the output's gradient", output_gradient, attention.output.shape);
  if (!attention.log_sum_exp_error)
    return attention_backward(stream, with_exact_log_sum_exp(stream, attention), output_gradient, gradients);
  const Passes passes(attention);
  if (stream.capabilities().attention_gradients) {
    const View means = mean_gradient(stream, attention, output_gradient);
    const auto weigh = [&](Expression& pair) {
      const Value kept = passes.factor(pair);
      const Value probability = passes.probability(pair);
      pair.yield((attention.dropout > 0 ? probability * kept : probability).to(kSums));
      pair.yield(passes.score_gradient(pair, probability, kept, means));
    };
    return stream.enqueue(passes.gradients(output_gradient, weigh, gradients));
  }
  if (gradients.value) {
    const auto weigh = [&](Expression& pair) {
      const Value probability = passes.probability(pair);
      pair.yield((probability * passes.factor(pair)).to(kSums));
    };
    stream.enqueue(passes.pass("attention_value_gradient", kKey, {attention.query, attention.key}, weigh,
                               output_gradient, *gradients.value));
  }
  if (!gradients.query && !gradients.key) return;

  const View means = mean_gradient(stream, attention, output_gradient);
  const auto weigh = [&](Expression& pair) {
    const Value probability = passes.probability(pair);
    pair.yield(passes.score_gradient(pair, probability, passes.factor(pair), means));
  };
  const auto factors = {attention.query, attention.key, output_gradient, attention.value};
  if (gradients.key)
    stream.enqueue(
        passes.pass("attention_key_gradient", kKey, factors, weigh, attention.query, *gradients.key));
  if (gradients.query)
    stream.enqueue(
        passes.pass("attention_query_gradient", kQuery, factors, weigh, attention.key, *gradients.query));
}

}  // namespace pumice::ops
