#pragma once

#include "call.h"
#include "operators/composition.h"

namespace pumice::onnx {

/// An operator's outputs, in order. Those that the node leaves out are ignored.
struct Results : std::vector<View> {
  using vector::vector;
  Results(const View& only) : vector{only} {}
  explicit Results(std::vector<View> all) : vector(std::move(all)) {}
};

/// What an operator does with floats, which tells where it can take or give float32 in place of float16.
enum class Pattern : uint8_t {
  // These read either width.
  Shape,       ///< Looks at no element
  Alias,       ///< Gives all the elements of its first input, as they are
  Conversion,  ///< Rounds to the dtype that the model declares
  Elementwise,
  Reduction,
  RowWise,
  Gathering,  ///< Reads from memory, whatever was fused before it
  // These read only what the model declares.
  Product,  ///< Writes either width
  Other,
};

struct Operator {
  std::function<Results(const Call&)> run;
  /// Throws Unsupported, with the reason, for a node that `run` could not serve. Null if it serves all.
  std::function<void(const Node&)> check;
  /// Whether it can be shape arithmetic. See Call.
  bool takes_shapes = false;
  Pattern pattern = Pattern::Other;
  /// Whether its 4-bit weights stay packed. See Operand.
  bool takes_nibbles = false;
  /// Whether its operands may be coded, or wide unsigned integers. An elementwise one takes the latter
  /// anyway.
  bool takes_any_type = false;
  /// Whether each run may give other results from the same inputs.
  bool is_random = false;
  /// In place of `run`, for an operator that is only several others.
  std::function<void(Composition&)> compose;
};

inline Operator composed(std::function<void(Composition&)> compose,
                         std::function<void(const Node&)> check = {}) {
  return {.check = std::move(check), .compose = std::move(compose)};
}

inline Operator for_shapes_too(Operator op) {
  op.takes_shapes = true;
  return op;
}

inline Operator for_any_type(Operator op) {
  op.takes_any_type = true;
  return op;
}

/// By ONNX's name, which follows the domain and a dot unless that is ONNX's own.
using Table = std::map<std::string, Operator, std::less<>>;

/// `rows`, each with this pattern, and then `others`.
Table with_pattern(Pattern pattern, Table rows, Table others = {});

// Each file of this folder gives its rows.
Table attention_operators();
Table block_quantization_operators();
Table cast_operators();
Table control_flow_operators();
Table convolution_operators();
Table detection_operators();
Table elementwise_operators();
Table feature_operators();
Table fill_operators();
Table fused_operators();
Table grid_sample_operators();
Table group_query_attention_operators();
Table indexing_operators();
Table integer_operators();
Table linear_algebra_operators();
Table loss_operators();
Table movement_operators();
Table multi_head_attention_operators();
Table norm_operators();
Table pooling_operators();
Table product_operators();
Table quantization_operators();
Table random_operators();
Table recurrent_operators();
Table reduction_operators();
Table resize_operators();
Table rotary_operators();
Table sequence_operators();
Table spectrum_operators();
Table tree_operators();
Table view_operators();

/// Throws Unsupported if there is none.
const Operator& operator_for(const Node& node);

/// The nodes that run for `node`: itself, unless its operator is composed.
std::vector<Node> parts_of(Node node);

/// Throws Unsupported, with the reason, unless `node` can run on `device`.
void require_support(const Node& node, const backend::Capabilities& device);

// Checks that several operators share.
void only_floats(const Node& node);
/// The attribute may also be absent.
void require_one_of(const Node& node, std::string_view attribute,
                    std::initializer_list<std::string_view> known);
/// ONNX Runtime adds inputs, outputs and attributes to its own operators with no new version. Any that is not
/// among the first `inputs` and `outputs`, or the `known`, must be left out or turned off.
void require_nothing_newer(const Node& node, size_t inputs, size_t outputs,
                           std::initializer_list<std::string_view> known);
void require_rank_at_most(int most, const Operand& operand);

}  // namespace pumice::onnx
