// The host follows branches and loops, and queues the bodies that they come to. So it waits only for a
// condition that the device computed, and the stream fuses across turns.

#include "operators/movement.h"
#include "operators/table.h"

namespace pumice::onnx {
namespace {

using Views = std::vector<View>;

Results branch(const Call& call) {
  Results results(call.run_body(call.number(0).as<bool>() ? "then_branch" : "else_branch", {}));
  require(results.size() == call.node.outputs.size(), "its branch gives {} values, and not {}",
          results.size(), call.node.outputs.size());
  return results;
}

/// What a body carries from turn to turn, and the rest of its outputs, which are kept from every turn.
class Turns {
 public:
  Turns(const Call& call, Views carried) : call_(call), carried_(std::move(carried)) {
    require(call.node.outputs.size() >= carried_.size(), "it carries {} values, but has {} outputs",
            carried_.size(), call.node.outputs.size());
    kept_.resize(call.node.outputs.size() - carried_.size());
  }

  /// The body takes `before`, what is carried, and `after`. Gives its first `extra` outputs.
  Views take(Views before, const Views& after, size_t extra) {
    std::ranges::move(carried_, std::back_inserter(before));
    before.insert(before.end(), after.begin(), after.end());
    Views outputs = call_.run_body("body", std::move(before));
    require(outputs.size() == extra + call_.node.outputs.size(), "its body gives {} values, and not {}",
            outputs.size(), extra + call_.node.outputs.size());
    size_t next = extra;
    for (View& value : carried_) value = std::move(outputs[next++]);
    for (Views& values : kept_) values.push_back(std::move(outputs[next++]));
    outputs.resize(extra);
    return outputs;
  }

  /// The node's outputs. What was kept is stacked along `axes`, and backwards where `directions` say so.
  Results finish(const Integers& axes, const Integers& directions) {
    Results results(std::move(carried_));
    for (size_t index = 0; index < kept_.size(); ++index) {
      if (directions[index] != 0) std::ranges::reverse(kept_[index]);
      results.push_back(kept_[index].empty()
                            ? none_kept(index, axes[index])
                            : stack(call_, std::move(kept_[index]), axes[index], results.size()));
    }
    return results;
  }

  size_t kept() const { return kept_.size(); }

 private:
  /// After no turn, only the model's declarations give a shape.
  View none_kept(size_t index, int64_t axis) const {
    const Operand& declared = std::span(call_.node.bodies.at("body").outputs).last(kept_.size())[index];
    Dims shape = declared.declared_shape;
    std::ranges::replace(shape, -1, 0);
    shape.insert(dim_of(axis, shape.size() + 1), 0);
    return ops::empty(call_.stream, declared.dtype, shape);
  }

  const Call& call_;
  Views carried_;
  std::vector<Views> kept_;
};

Views inputs_from(const Call& call, size_t first) {
  Views inputs;
  for (size_t index = first; index < call.size(); ++index) inputs.push_back(call[index]);
  return inputs;
}

Results loop(const Call& call) {
  const std::vector<Operand>& declared = call.node.bodies.at("body").inputs;
  require(declared.size() >= 2, "its body takes no count and no condition");
  const int64_t most_turns = call.has(0) ? call.number(0).as<int64_t>() : INT64_MAX;
  bool goes_on = !call.has(1) || call.number(1).as<bool>();
  Turns turns(call, inputs_from(call, 2));
  for (int64_t turn = 0; turn < most_turns && goes_on; ++turn) {
    const View condition = turns
                               .take({host_number(DType::I64, turn, declared[0].rank.value_or(0)),
                                      host_number(DType::Bool, true, declared[1].rank.value_or(0))},
                                     {}, 1)
                               .front();
    require(condition.numel() == 1, "its body's condition has {} elements", condition.numel());
    goes_on = elements_of(call.stream, condition).front().as<bool>();
  }
  const Integers zeros(turns.kept());
  return turns.finish(zeros, zeros);
}

/// An attribute with a value for each of `count` operands, which is zero by default.
Integers for_each_operand(const Node& node, std::string_view attribute, size_t count) {
  Integers values = node.find<Integers>(attribute).value_or(Integers(count));
  require(values.size() == count, "expected {} {}, but got {}", count, attribute, values.size());
  return values;
}

/// `inputs` are the states, and then what is scanned.
Results scan_sequences(const Call& call, Views inputs) {
  const Node& node = call.node;
  const int64_t count = node.integer("num_scan_inputs");
  require(count > 0 && count <= std::ssize(inputs), "it cannot scan {} of {} inputs", count, inputs.size());
  Views scanned(inputs.end() - count, inputs.end());
  inputs.resize(inputs.size() - count);
  const Integers axes = for_each_operand(node, "scan_input_axes", count);
  const Integers directions =
      for_each_operand(node, node.version < 9 ? "directions" : "scan_input_directions", count);
  for (int64_t index = 0; index < count; ++index) {
    View& steps = scanned[index];
    const int dim = dim_of(axes[index], steps.rank());
    steps = steps.permute(Dims{dim} + Dims::range(0, dim) + Dims::range(dim + 1, steps.rank()));
    if (directions[index] != 0) steps = steps.flip(0);
    require(steps.shape[0] == scanned[0].shape[0], "it scans sequences of {} and {} steps",
            scanned[0].shape[0], steps.shape[0]);
  }
  Turns turns(call, std::move(inputs));
  for (int64_t turn = 0; turn < scanned[0].shape[0]; ++turn) {
    Views steps;
    for (const View& each : scanned) steps.push_back(each.select(0, turn));
    turns.take({}, steps, 0);
  }
  return turns.finish(for_each_operand(node, "scan_output_axes", turns.kept()),
                      for_each_operand(node, "scan_output_directions", turns.kept()));
}

/// In opset 8, every operand has a batch first.
Results scan_batch(const Call& call) {
  const int64_t batch = call.of_rank_at_least(1, 1).shape[0];
  require(batch > 0, "its batch is empty");
  std::vector<Views> outputs(call.node.outputs.size());
  for (int64_t sample = 0; sample < batch; ++sample) {
    Views inputs = inputs_from(call, 1);
    for (View& input : inputs) {
      require(input.rank() > 0 && input.shape[0] == batch, "shape {} has no batch of {}",
              to_string(input.shape), batch);
      input = input.select(0, sample);
    }
    const Results results = scan_sequences(call, std::move(inputs));
    for (size_t index = 0; index < outputs.size(); ++index) outputs[index].push_back(results[index]);
  }
  Results results;
  for (Views& samples : outputs) results.push_back(stack(call, std::move(samples), 0, results.size()));
  return results;
}

Results scan(const Call& call) {
  return call.node.version < 9 ? scan_batch(call) : scan_sequences(call, inputs_from(call, 0));
}

void check_scan(const Node& node) {
  require<Unsupported>(node.version >= 9 || !node.has_input(0), "its sequences have lengths of their own");
}

}  // namespace

Table control_flow_operators() {
  Table table{{"If", {branch}}, {"Loop", {loop}}, {"Scan", {scan, check_scan}}};
  for (auto& [name, op] : table) op = for_any_type(for_shapes_too(op));
  return table;
}

}  // namespace pumice::onnx
