// Products, norms, attention and the loss. A gradient takes what its forward pass gave besides its output.

#include <cmath>

#include "base/check.h"
#include "capi/call.h"
#include "ops/norms/batch_norm.h"
#include "ops/norms/layer_norm.h"
#include "ops/products/attention.h"
#include "ops/products/matmul.h"
#include "ops/training/loss.h"

namespace pumice::capi {
namespace {

View with_rank(int least, const View& view) {
  require(view.rank() >= least, "expected {} or more dimensions, but got shape {}", least,
          to_string(view.shape));
  return view;
}

Results matmul(const Call& call) {
  const View a = with_rank(2, call["a"]);
  const View b = with_rank(2, call["b"]);
  const Dims batches = broadcast(a.shape.slice(0, a.rank() - 2), b.shape.slice(0, b.rank() - 2));
  const View out = call.result(a.dtype, batches + Dims{a.shape[a.rank() - 2], b.shape.back()});
  ops::matmul(call.stream, call.name, out, a, b);
  return {out};
}

double epsilon_of(const Call& call) { return call.number("epsilon", 1e-5); }

View statistic(const Call& call, const Dims& shape) {
  return call.result(arithmetic_type(call["input"].dtype), shape);
}

Results batch_norm(const Call& call) {
  const View out = call.result_like(call["input"]);
  ops::batch_norm_inference(call.stream,
                            {call["input"], call.optional("weight"), call.optional("bias"), call["mean"],
                             call["variance"], epsilon_of(call)},
                            out);
  return {out};
}

Results batch_norm_training(const Call& call) {
  const View out = call.result_like(with_rank(2, call["input"]));
  const ops::BatchStatistics saved{statistic(call, {out.shape[1]}), statistic(call, {out.shape[1]})};
  ops::batch_norm_training(
      call.stream, {call["input"], call.optional("weight"), call.optional("bias"), {}, {}, epsilon_of(call)},
      0, out, saved);
  return {out, saved.mean, saved.inverse_deviation};
}

Results batch_norm_gradient(const Call& call) {
  const View input = with_rank(2, call["input"]);
  const Results out{call.result_like(input), call.result(input.dtype, {input.shape[1]}),
                    call.result(input.dtype, {input.shape[1]})};
  ops::batch_norm_backward(call.stream, {input, call.optional("weight")},
                           ops::BatchStatistics{call["mean"], call["inverse_deviation"]}, call["gradient"],
                           {out[0], out[1], out[2]});
  return out;
}

Results layer_norm(const Call& call) {
  const View& input = call["input"];
  const Dims rows = input.shape.slice(0, call.dim(input));
  const ops::LayerNorm norm{input, rows.size(), call.optional("weight"), statistic(call, rows),
                            statistic(call, rows)};
  const View out = call.result_like(input);
  ops::layer_norm(call.stream, norm, call.optional("bias"), epsilon_of(call), out);
  return {out, norm.mean, norm.inverse_deviation};
}

Results layer_norm_gradient(const Call& call) {
  const View& input = call["input"];
  const ops::LayerNorm norm{input, call.dim(input), call.optional("weight"), call["mean"],
                            call["inverse_deviation"]};
  const Dims row = input.shape.from(norm.first_dim);
  const Results out{call.result_like(input), call.result(input.dtype, row), call.result(input.dtype, row)};
  const Dims as_input = Dims::filled(norm.first_dim, 1) + row;
  ops::layer_norm_input_gradient(call.stream, norm, out[0], call["gradient"]);
  ops::layer_norm_parameter_gradients(call.stream, norm, out[1].expand(as_input), out[2].expand(as_input),
                                      call["gradient"]);
  return out;
}

ops::Attention attention_of(const Call& call) {
  const View query = with_rank(4, call["query"]);
  std::optional<View> mask = call.optional("mask");
  require(!mask || is_float(mask->dtype), "expected a mask of floats, which are added to the scores");
  return {query,
          call["key"],
          with_rank(4, call["value"]),
          mask,
          call.integer("causal", 0) != 0,
          call.number("scale", 1 / std::sqrt(query.shape.back()))};
}

Results attention(const Call& call) {
  ops::Attention pass = attention_of(call);
  const Dims rows = pass.query.shape.slice(0, 3);
  pass.output = call.result(pass.query.dtype, rows + Dims{pass.value.shape.back()});
  pass.log_sum_exp = call.result(DType::F32, rows);
  ops::attention(call.stream, pass);
  return {pass.output, pass.log_sum_exp};
}

Results attention_gradient(const Call& call) {
  ops::Attention pass = attention_of(call);
  pass.output = call["output"];
  pass.log_sum_exp = call["log_sum_exp"];
  const Results out{call.result_like(pass.query), call.result_like(pass.key), call.result_like(pass.value)};
  ops::attention_backward(call.stream, pass, call["gradient"], {out[0], out[1], out[2]});
  return out;
}

ops::NllLoss nll_loss_of(const Call& call, const View& total_weight) {
  const int64_t reduction = call.integer("reduction", 1);
  require(reduction >= 0 && reduction <= 2, "expected a reduction of 0, 1 or 2, but got {}", reduction);
  return {call["target"], call.optional("weight"), static_cast<ops::LossReduction>(reduction),
          call.integer("ignored", -100), total_weight};
}

Results nll_loss(const Call& call) {
  const ops::NllLoss loss = nll_loss_of(call, call.result(call["input"].dtype, {}));
  const View out = call.result(call["input"].dtype,
                               loss.reduction == ops::LossReduction::None ? loss.target.shape : Dims());
  ops::nll_loss(call.stream, loss, out, call["input"]);
  return {out, loss.total_weight};
}

Results nll_loss_gradient(const Call& call) {
  const View out = call.result(call["gradient"].dtype, call.shape());
  ops::nll_loss_backward(call.stream, nll_loss_of(call, call["total_weight"]), out, call["gradient"]);
  return {out};
}

}  // namespace

Operations layer_operations() {
  using enum Types;
  return {
      {"matmul(a, b)", Numbers, matmul},
      {"batch_norm(input, mean, variance, weight?, bias?; epsilon)", Floats, batch_norm},
      {"batch_norm_training(input, weight?, bias?; epsilon)", Floats, batch_norm_training},
      {"batch_norm_gradient(gradient, input, mean, inverse_deviation, weight?)", Floats, batch_norm_gradient},
      {"layer_norm(input, weight?, bias?; dim, epsilon)", Floats, layer_norm},
      {"layer_norm_gradient(gradient, input, mean, inverse_deviation, weight?; dim)", Floats,
       layer_norm_gradient},
      {"attention(query, key, value, mask?; causal, scale)", AttentionFloats, attention},
      {"attention_gradient(gradient, query, key, value, output, log_sum_exp, mask?; causal, scale)",
       AttentionFloats, attention_gradient},
      {"nll_loss(input, target, weight?; ignored, reduction)", Floats, nll_loss},
      {"nll_loss_gradient(gradient, target, total_weight, weight?; shape, ignored, reduction)", Floats,
       nll_loss_gradient},
  };
}

}  // namespace pumice::capi
