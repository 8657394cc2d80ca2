#include "operators/norms.h"

#include "operators/table.h"
#include "ops/elementwise/formulas.h"
#include "ops/indexing/indexing.h"
#include "ops/norms/batch_norm.h"
#include "ops/norms/layer_norm.h"
#include "ops/reductions/reduction.h"

namespace pumice::onnx {
namespace {

/// The result, and each row's mean and inverse deviation.
Results normalize(const Call& call, const View& x, int first_dim, const View& weight,
                  const std::optional<View>& bias) {
  const auto statistic = [&] { return ops::empty(call.stream, DType::F32, x.shape.slice(0, first_dim)); };
  const ops::LayerNorm norm{x, first_dim, weight, statistic(), statistic()};
  const View out = call.result(x.shape);
  ops::layer_norm(call.stream, norm, bias, call.node.real("epsilon"), out);
  return {out, padded_to_rank(norm.mean, x.rank()), padded_to_rank(norm.inverse_deviation, x.rank())};
}

Results layer_norm(const Call& call) {
  const View x = call[0];
  return normalize(call, x, dim_of(call.node.integer("axis"), x.rank()), call[1], call.optional(2));
}

/// BERT's first layer. It also gives the number of tokens that the mask keeps, and the sum before the norm.
Results embedding_norm(const Call& call) {
  enum Input : uint8_t {
    kWordIds,
    kSegmentIds,
    kWords,
    kPositions,
    kSegments,
    kWeight,
    kBias,
    kKept,
    kPositionIds
  };
  const Dims& tokens = call.shape(kWordIds);
  require(tokens.size() == 2, "expected a matrix of tokens, but got {} dimensions", tokens.size());
  const Dims shape = tokens + Dims{call.of_rank_at_least(2, kWords).shape[1]};
  const View sum = ops::empty(call.stream, DType::F32, shape);
  call.write(sum, [&](Expression& at) {
    const auto embedding = [&](Input input, const View& ids) {
      const View table = call.of_rank_at_least(2, input);
      const ops::Subscript row{ids.repeat(ids.rank(), 1), table.shape[0], table.strides[0]};
      return at.read(table.select(0, 0), ops::follow(at, call.node.type, table.select(0, 0), {&row, 1}));
    };
    const Value word = embedding(kWords, call[kWordIds]);
    const Value placed =
        word + embedding(kPositions, call.optional(kPositionIds).value_or(View::coordinates(tokens, 1)));
    return call.has(kSegmentIds) ? placed + embedding(kSegments, call[kSegmentIds]) : placed;
  });
  const View lengths = ops::empty(call.stream, DType::I32, {tokens[0]});
  if (call.has(kKept)) {
    ops::require_shape(call.node.type, "the mask", call[kKept], tokens);
    ops::fold(call.stream, call.node.type, graph::Reducer::Sum, lengths.repeat(1, 1), call[kKept], {1});
  } else {
    ops::fill(call.stream, lengths, 0);
  }
  return {normalize(call, sum, 2, call[kWeight], call[kBias]).front(), lengths,
          call.map(shape, [&](Expression& at) { return at.read(sum); })};
}

/// Without a number of groups, each channel is one.
View group_norm(const Call& call) {
  const View x = call.of_rank_at_least(2);
  const int64_t groups = call.node.find<int64_t>("num_groups").value_or(x.shape[1]);
  require(groups > 0 && x.shape[1] % groups == 0, "{} channels do not make {} groups", x.shape[1], groups);
  const auto per_channel = [&](size_t index) {
    ops::require_shape(call.node.type, "a parameter", call[index], {x.shape[1]});
    return padded_to_rank(call[index].split(0, groups), x.rank());
  };
  return call.reshape(normalize(call, x.split(1, groups), 2, per_channel(1), per_channel(2)).front(),
                      x.shape);
}

void check_group_norm(const Node& node) {
  require<Unsupported>(node.version >= 21, "its parameters are for groups, as in opset 18");
}

Results batch_norm(const Call& call) {
  const View x = call.of_rank_at_least(2);
  const View out = call.result(x.shape);
  ops::BatchNorm norm{x, call[1], call[2], call[3], call[4], call.node.real("epsilon"), /*correction=*/0};
  if (!call.node.flag("training_mode")) {
    ops::batch_norm_inference(call.stream, norm, out);
    return out;
  }
  const auto running = [&](size_t input) {
    View updated = ops::empty(call.stream, call[input].dtype, call.shape(input));
    call.copy(updated, call[input]);
    return updated;
  };
  Results results{out, running(3), running(4)};
  norm.running_mean = results[1];
  norm.running_variance = results[2];
  const auto statistic = [&] { return ops::empty(call.stream, arithmetic_type(x.dtype), {x.shape[1]}); };
  ops::batch_norm_training(call.stream, norm, 1 - call.node.real("momentum"), out,
                           {statistic(), statistic()});
  return results;
}

void check_batch_norm(const Node& node) {
  require<Unsupported>(node.outputs.size() == 1 || node.flag("training_mode"),
                       "it trains as before opset 14");
  require<Unsupported>(node.find<int64_t>("spatial") != 0 && node.inputs[0].rank != 1,
                       "it does not work by channel");
}

void mean_variance_norm(Composition& parts) {
  require<Unsupported>(parts.whole.version >= 9, "it is from opset 1");
  const Node::Attributes over_axes{{"axes", parts.whole.get<Integers>("axes")}, {"keepdims", int64_t{1}}};
  const Operand centred = parts.apply("Sub", {parts[0], parts.apply("ReduceMean", {parts[0]}, over_axes)});
  const Operand variance = parts.apply("ReduceMean", {parts.apply("Mul", {centred, centred})}, over_axes);
  const Operand deviation =
      parts.plus(parts.apply("Sqrt", {variance}), parts.constant(host_number(DType::F32, 1e-9)));
  parts.give(parts.apply("Div", {centred, deviation}));
}

/// Sets each element to `scaled` of the sum of `term` over its row.
View scale_rows(const Call& call, const View& x, const Dims& dims, Value (*term)(Value),
                const std::function<Value(Expression&, Value element, Value sum)>& scaled) {
  View out = call.result(x.shape);
  ops::reduce(call.stream, {call.node.type,
                            x,
                            dims,
                            {graph::Reducer::Sum},
                            [&](Expression& at) { at.yield(term(at.read(x))); },
                            [&](Expression& row) { row.yield(row.given(0, x.dtype)); },
                            [&](Expression& at) {
                              const Value element = at.read(x);
                              at.write(out, scaled(at, element, at.given(0, x.dtype)));
                            }});
  return out;
}

View rms_norm(const Call& call) {
  const View x = call[0];
  return rms_normalized(call, x, dim_of(call.node.integer("axis"), x.rank()), 1, call.node.real("epsilon"));
}

View lp_norm(const Call& call) {
  const int64_t order = call.node.integer("p");
  require(order == 1 || order == 2, "expected p to be 1 or 2, but got {}", order);
  const int dim = dim_of(call.node.integer("axis"), call.shape(0).size());
  return scale_rows(call, call[0], {dim}, order == 1 ? graph::abs : ops::square,
                    [&](Expression& /*at*/, Value x, Value sum) {
                      return where(sum == 0, 0, x / (order == 1 ? sum : sqrt(sum)));
                    });
}

void check_layer_norm(const Node& node) {
  require<Unsupported>(node.integer("stash_type") == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                       "its statistics are not float32");
}

}  // namespace

View rms_normalized(const Call& call, const View& x, int first_dim, size_t weight, float epsilon) {
  const auto scaled = [&](Expression& at, Value element, Value sum) {
    const Value mean = sum / at.argument(x.shape.from(first_dim).product(), element.type());
    const Value normalized = element / sqrt(mean + at.argument(epsilon, element.type()));
    return normalized * call.read(at, weight);
  };
  return scale_rows(call, x, Dims::range(first_dim, x.rank()), ops::square, scaled);
}

Table norm_operators() {
  return {
      {"BatchNormalization", {batch_norm, check_batch_norm}},
      {"GroupNormalization", {group_norm, check_group_norm}},
      {"InstanceNormalization", {group_norm}},
      {"LayerNormalization", {layer_norm, check_layer_norm}},
      {"LpNormalization", {lp_norm}},
      {"MeanVarianceNormalization", composed(mean_variance_norm)},
      {"RMSNormalization", {rms_norm}},
      {"com.microsoft.EmbedLayerNormalization", {embedding_norm}},
  };
}

}  // namespace pumice::onnx
