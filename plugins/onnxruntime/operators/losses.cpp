#include "operators/table.h"
#include "ops/reductions/softmax.h"
#include "ops/training/loss.h"

namespace pumice::onnx {
namespace {

View negative_log_likelihood(const Call& call, const View& scores) {
  const std::string name = call.node.text("reduction");
  using enum ops::LossReduction;
  const ops::NllLoss loss{call[1], call.optional(2),
                          name == "none"  ? None
                          : name == "sum" ? Sum
                                          : Mean,
                          call.node.find<int64_t>("ignore_index").value_or(INT64_MIN),
                          ops::empty(call.stream, scores.dtype, {})};
  View out = call.result(loss.reduction == None ? loss.target.shape : Dims{});
  ops::nll_loss(call.stream, loss, out, scores);
  return out;
}

Results cross_entropy(const Call& call) {
  const View scores = call.of_rank_at_least(2);
  const View logarithms = call.result(scores.shape);
  ops::softmax(call.stream, ops::Softmax::Log, logarithms, scores, 1);
  return {negative_log_likelihood(call, logarithms), logarithms};
}

void check_loss(const Node& node) { require_one_of(node, "reduction", {"none", "mean", "sum"}); }

}  // namespace

Table loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss",
       {[](const Call& call) { return negative_log_likelihood(call, call[0]); }, check_loss}},
      {"SoftmaxCrossEntropyLoss", {cross_entropy, check_loss}},
  };
}

}  // namespace pumice::onnx
