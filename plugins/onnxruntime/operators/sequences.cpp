// A sequence is a list on the host, of tensors that stay where they are. So only joining one moves any
// element.

#include "operators/movement.h"
#include "operators/table.h"

namespace pumice::onnx {
namespace {

/// Lets a sequence pass between nodes as a view does. No kernel ever sees it.
struct SequenceStorage final : graph::Storage {
  explicit SequenceStorage(std::vector<View> tensors) : Storage(0), tensors(std::move(tensors)) {}

  const std::vector<View> tensors;
};

View sequence_of(std::vector<View> tensors) {
  return {std::make_shared<SequenceStorage>(std::move(tensors))};
}

/// The call keeps them alive.
const std::vector<View>& tensors_in(const Call& call, size_t index = 0) {
  return dynamic_cast<const SequenceStorage&>(*call[index].storage).tensors;
}

/// The input at `index`, which may count from the end. It must be under `limit`.
int64_t position_in_sequence(const Call& call, size_t index, int64_t limit) {
  const int64_t length = std::ssize(tensors_in(call));
  const int64_t given = call.has(index) ? call.number(index).as<int64_t>() : limit - 1;
  require(given >= -length && given < limit, "position {} is out of range for a sequence of {}", given,
          length);
  return given < 0 ? given + length : given;
}

View construct_sequence(const Call& call) {
  std::vector<View> tensors;
  for (size_t index = 0; index < call.size(); ++index) tensors.push_back(call[index]);
  return sequence_of(std::move(tensors));
}

View sequence_at(const Call& call) {
  return tensors_in(call)[position_in_sequence(call, 1, std::ssize(tensors_in(call)))];
}

View sequence_length(const Call& call) { return host_number(DType::I64, tensors_in(call).size()); }

View insert_in_sequence(const Call& call) {
  std::vector<View> tensors = tensors_in(call);
  tensors.insert(tensors.begin() + position_in_sequence(call, 2, std::ssize(tensors) + 1), call[1]);
  return sequence_of(std::move(tensors));
}

View erase_from_sequence(const Call& call) {
  std::vector<View> tensors = tensors_in(call);
  tensors.erase(tensors.begin() + position_in_sequence(call, 1, std::ssize(tensors)));
  return sequence_of(std::move(tensors));
}

/// The second input is the size of each part, or one size for all but the last.
View split_to_sequence(const Call& call) {
  const View x = call[0];
  const int dim = dim_of(call.node.integer("axis"), x.rank());
  const int64_t whole = x.shape[dim];
  Integers sizes = call.has(1) ? call.integers(1) : Integers{1};
  if (!call.has(1) || call.shape(1).empty()) {
    const int64_t size = sizes.front();
    require(size > 0, "expected a positive size, but got {}", size);
    sizes.assign(whole / size, size);
    if (whole % size != 0) sizes.push_back(whole % size);
  }
  // PyTorch exports `unbind` with one size of 1, for which the CPU provider heeds `keepdims` too.
  const bool drops_axis = !call.node.flag("keepdims") &&
                          (!call.has(1) || (call.shape(1).empty() && call.number(1).as<int64_t>() == 1));
  std::vector<View> parts;
  int64_t first = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > whole - first) break;
    parts.push_back(drops_axis ? x.select(dim, first) : x.slice(dim, first, size));
    first += size;
  }
  require(first == whole && parts.size() == sizes.size(),
          "an axis of size {} cannot be split into the {} parts that were asked for", whole, sizes.size());
  return sequence_of(std::move(parts));
}

View join_sequence(const Call& call) {
  const std::vector<View>& tensors = tensors_in(call);
  require(!tensors.empty(), "its sequence is empty");
  const int64_t axis = call.node.integer("axis");
  return call.node.flag("new_axis") ? stack(call, tensors, axis) : concatenate_filled(call, tensors, axis);
}

Results map_sequence(const Call& call) {
  const size_t length = tensors_in(call).size();
  std::vector<std::vector<View>> outputs(call.node.outputs.size());
  for (size_t position = 0; position < length; ++position) {
    std::vector<View> inputs;
    for (size_t index = 0; index < call.size(); ++index) {
      const bool is_sequence = call.node.inputs[index].is_sequence;
      require(!is_sequence || tensors_in(call, index).size() == length, "its sequences differ in length");
      inputs.push_back(is_sequence ? tensors_in(call, index)[position] : call[index]);
    }
    const std::vector<View> results = call.run_body("body", std::move(inputs));
    for (size_t index = 0; index < outputs.size(); ++index) outputs[index].push_back(results.at(index));
  }
  Results sequences;
  for (std::vector<View>& tensors : outputs) sequences.push_back(sequence_of(std::move(tensors)));
  return sequences;
}

}  // namespace

Table sequence_operators() {
  Table table{
      {"ConcatFromSequence", {join_sequence}},     {"SequenceAt", {sequence_at}},
      {"SequenceConstruct", {construct_sequence}}, {"SequenceEmpty", {construct_sequence}},
      {"SequenceErase", {erase_from_sequence}},    {"SequenceInsert", {insert_in_sequence}},
      {"SequenceLength", {sequence_length}},       {"SequenceMap", {map_sequence}},
      {"SplitToSequence", {split_to_sequence}},
  };
  for (auto& [name, op] : table) op = for_any_type(for_shapes_too(op));
  return table;
}

}  // namespace pumice::onnx
