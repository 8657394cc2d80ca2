// Operators that ONNX Runtime's optimisers make of several others. Pumice fuses by itself, so it takes them
// apart again.

#include "operators/table.h"

namespace pumice::onnx {
namespace {

const Integers kToChannelsFirst{0, 3, 1, 2};
const Integers kToChannelsLast{0, 2, 3, 1};

Operand gelu_of(Composition& parts, const Operand& x, const std::string& approximation = "none") {
  return parts.apply("Gelu", {x}, {{"approximate", approximation}});
}

Operator biased_gelu(const std::string& approximation) {
  return composed(
      [=](Composition& parts) { parts.give(gelu_of(parts, parts.plus(parts[0], parts[1]), approximation)); });
}

void gated_gelu(Composition& parts) {
  const Operand sum = parts.apply("Add", {parts[0], parts[1]});
  const auto halves = parts.add("Split", {sum}, {sum.dtype, sum.dtype}, {{"axis", -1}});
  parts.give(parts.apply("Mul", {halves[0], gelu_of(parts, halves[1])}));
}

/// `x` through the node's activation, whose attributes are `parameters`.
Operand activated(Composition& parts, const Operand& x, const std::vector<float>& parameters) {
  static const std::map<std::string, std::vector<std::string>, std::less<>> activations{
      {"Clip", {"min", "max"}},
      {"Elu", {"alpha"}},
      {"HardSigmoid", {"alpha", "beta"}},
      {"LeakyRelu", {"alpha"}},
      {"Relu", {}},
      {"Sigmoid", {}},
      {"Softplus", {}},
      {"Softsign", {}},
      {"Tanh", {}},
      {"ThresholdedRelu", {"alpha"}}};
  const std::string type = parts.whole.find<std::string>("activation").value_or("");
  if (type.empty()) return x;
  const auto names = activations.find(type);
  require<Unsupported>(names != activations.end() && names->second.size() <= parameters.size(),
                       "its activation is {}, with {} parameters", type, parameters.size());
  Node::Attributes attributes;
  for (size_t index = 0; index < names->second.size(); ++index)
    attributes[names->second[index]] = parameters[index];
  return parts.apply(type, {x}, std::move(attributes));
}

void fused_convolution(Composition& parts) {
  const Node& node = parts.whole;
  const Operand sum =
      parts.plus(parts.apply("Conv", {parts[0], parts[1], parts[2]}, node.attributes), parts[3]);
  parts.give(activated(parts, sum,
                       node.find<std::vector<float>>("activation_params").value_or(std::vector<float>{})));
}

void fused_gemm(Composition& parts) {
  std::vector<float> parameters;
  for (const char* const name : {"activation_alpha", "activation_beta"}) {
    if (const auto value = parts.whole.find<float>(name)) parameters.push_back(*value);
  }
  parts.give(activated(parts, parts.apply("Gemm", parts.whole.inputs, parts.whole.attributes), parameters));
}

void channels_last_convolution(Composition& parts) {
  const Operand image = parts.transposed(parts[0], kToChannelsFirst);
  const Operand filters = parts.transposed(parts[1], kToChannelsFirst);
  parts.give(parts.transposed(parts.apply("Conv", {image, filters, parts[2]}, parts.whole.attributes),
                              kToChannelsLast));
}

/// The input plus a skip and a bias, which is also an output, goes through `norm`.
Operator skip_norm(const std::string& norm, size_t parameters) {
  const auto compose = [=](Composition& parts) {
    const Operand sum = parts.plus(parts.apply("Add", {parts[0], parts[1]}), parts[2 + parameters]);
    parts.give(sum, 3);
    parts.give(parts.apply(norm, {sum, parts[2], parameters == 2 ? parts[3] : Operand{}},
                           {{"axis", -1},
                            {"epsilon", parts.whole.real("epsilon")},
                            {"stash_type", int64_t{ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT}}}));
  };
  return composed(compose, [=](const Node& node) {
    require_nothing_newer(node, 3 + parameters, 4, {"epsilon"});
    require<Unsupported>(!node.has_output(1) && !node.has_output(2), "it gives its statistics");
  });
}

/// With a skip, which is an image or has a row of channels for each, the sum is the second output.
void activated_group_norm(Composition& parts) {
  const Node& node = parts.whole;
  Operand skip = parts[3];
  if (skip.rank == 2) skip = parts.add("Unsqueeze", {skip}, {skip.dtype}, {{"axes", Integers{1, 2}}})[0];
  Operand x = parts.plus(parts.plus(parts[0], skip), parts[4]);
  parts.give(x, 1);
  if (node.flag("channels_last")) x = parts.transposed(x, kToChannelsFirst);
  x = parts.apply("GroupNormalization", {x, parts[1], parts[2]},
                  {{"epsilon", node.real("epsilon")}, {"num_groups", node.integer("groups")}});
  if (node.flag("activation")) x = parts.apply("Swish", {x}, {{"alpha", 1.0F}});
  parts.give(node.flag("channels_last") ? parts.transposed(x, kToChannelsLast) : x);
}

void check_skip_group_norm(const Node& node) {
  require<Unsupported>(node.flag("channels_last") && node.inputs[3].rank,
                       "the layout of its skip is not known");
}

/// The same operator under another name.
Operator renamed(const std::string& type) {
  return composed(
      [=](Composition& parts) { parts.give(parts.apply(type, parts.whole.inputs, parts.whole.attributes)); },
      [](const Node& node) { require<Unsupported>(!node.has_output(1), "it gives its statistics"); });
}

}  // namespace

Table fused_operators() {
  return {
      {"SimplifiedLayerNormalization", renamed("RMSNormalization")},
      {"com.microsoft.BiasAdd", renamed("Sum")},
      {"com.microsoft.BiasGelu", biased_gelu("none")},
      {"com.microsoft.BiasSplitGelu", composed(gated_gelu)},
      {"com.microsoft.FastGelu", biased_gelu("tanh")},
      {"com.microsoft.FusedConv", composed(fused_convolution)},
      {"com.microsoft.FusedGemm", composed(fused_gemm)},
      {"com.microsoft.Gelu", biased_gelu("none")},
      {"com.microsoft.GroupNorm", composed(activated_group_norm)},
      {"com.microsoft.NhwcConv", composed(channels_last_convolution)},
      {"com.microsoft.QuickGelu", renamed("Swish")},
      {"com.microsoft.SkipGroupNorm", composed(activated_group_norm, check_skip_group_norm)},
      {"com.microsoft.SkipLayerNormalization", skip_norm("LayerNormalization", 2)},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_norm("RMSNormalization", 1)},
  };
}

}  // namespace pumice::onnx
