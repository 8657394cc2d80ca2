#include "subgraph.h"

#include "device_memory.h"
#include "devices/devices.h"
#include "widening.h"

namespace pumice::onnx {
namespace {

/// Kernels widen a 16-bit float when they read it, which loses a NaN's payload.
View as_plain_bits(View view) {
  if (is_float(view.dtype) && size_of(view.dtype) == 2) view.dtype = DType::I16;
  return view;
}

}  // namespace

Subgraph::Subgraph(int device, Ort::ConstGraph graph, Ort::ConstNode fused)
    : device_(device), stream_(devices::stream(device)) {
  const Turn turn(device_);
  const auto list = [&](const std::vector<Ort::ConstValueInfo>& values, std::vector<Slot>& slots) {
    Names names;
    for (const Ort::ConstValueInfo& value : values)
      slots.push_back(slot_of(*names.insert(value.GetName()).first));
    return names;
  };
  const Names inputs = list(fused.GetInputs(), inputs_);
  const Names outputs = list(fused.GetOutputs(), outputs_);
  std::vector<Node> nodes;
  for (const Ort::ConstNode& source : graph.GetNodes()) {
    Node node = read_node(source);
    load_weights(node, source);
    std::ranges::move(parts_of(std::move(node)), std::back_inserter(nodes));
  }
  for (Node& node : widen_inner_values(std::move(nodes), inputs, outputs)) add_step(std::move(node));
  find_last_uses();
  stream_.synchronize();
}

Subgraph::Slot Subgraph::slot_of(const std::string& name) {
  const auto [entry, is_new] = slots_.emplace(name, constants_.size());
  if (is_new) constants_.emplace_back();
  return entry->second;
}

void Subgraph::load_weights(const Node& node, Ort::ConstNode source) {
  const std::vector<Ort::ConstValueInfo> sources = source.GetInputs();
  for (size_t index = 0; index < sources.size(); ++index) {
    const Operand& input = node.inputs[index];
    View& constant = constants_[slot_of(input.name)];
    if (input.name.empty() || constant.storage || !sources[index].IsConstantInitializer()) continue;
    constant = input.value ? *input.value : uploaded(stream_, initializer_of(sources[index]));
  }
}

void Subgraph::add_step(Node node) {
  Step step{std::move(node)};
  step.op = &operator_for(step.node);
  for (const Operand& input : step.node.inputs) step.inputs.push_back(slot_of(input.name));
  for (Operand& output : step.node.outputs) {
    const auto exit = std::ranges::find(outputs_, step.outputs.emplace_back(slot_of(output.name)));
    if (exit != outputs_.end()) output.exit = exit - outputs_.begin();
  }
  if (std::ranges::all_of(step.inputs, [&](Slot slot) { return slot == 0 || constants_[slot].storage; })) {
    Run loading{stream_};
    execute(loading, step, constants_);
  } else {
    steps_.push_back(std::move(step));
  }
}

void Subgraph::find_last_uses() {
  std::vector<bool> is_needed(constants_.size());
  for (const Slot slot : outputs_) is_needed[slot] = true;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (const auto& slots : {step->outputs, step->inputs}) {
      for (const Slot slot : slots) {
        if (!is_needed[slot]) step->last_uses.push_back(slot);
        is_needed[slot] = true;
      }
    }
  }
  for (Slot slot = 0; slot < constants_.size(); ++slot) {
    if (!is_needed[slot]) constants_[slot] = {};
  }
}

void Subgraph::execute(Run& run, const Step& step, Tensors& tensors) {
  Tensors inputs;
  inputs.reserve(step.inputs.size());
  for (const Slot slot : step.inputs) inputs.push_back(tensors[slot]);
  try {
    Results results = step.op->run(Call(run, step.node, std::move(inputs), step.op->takes_shapes));
    for (size_t index = 0; index < step.outputs.size(); ++index) {
      if (step.node.has_output(index)) tensors[step.outputs[index]] = std::move(results.at(index));
    }
  } catch (const InvalidArgument& error) {
    fail("{} node '{}': {}", step.node.written_type, step.node.name, error.what());
  } catch (const Unsupported& error) {
    fail<Unsupported>("{} node '{}': {}", step.node.written_type, step.node.name, error.what());
  }
  for (const Slot slot : step.last_uses) tensors[slot] = {};
}

void Subgraph::queue(Ort::KernelContext context) const {
  Tensors tensors = constants_;
  for (size_t index = 0; index < inputs_.size(); ++index)
    tensors[inputs_[index]] = input_view(stream_, context.GetInput(index));
  Run run{stream_, context};
  for (const Step& step : steps_) execute(run, step, tensors);
  run.shared.clear();
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const View& result = tensors[outputs_[index]];
    const View output = output_view(stream_, context, index, result.shape);
    if (!output.same_elements(result))
      ops::copy(stream_, as_plain_bits(output), as_plain_bits(on_device(stream_, result)));
  }
}

void Subgraph::run(Ort::KernelContext context) const {
  const Turn turn(device_);
  try {
    queue(context);
  } catch (const std::exception&) {
    // What was queued may hold a bad index, which must not be left for the next run to find.
    stream_.synchronize();
    throw;
  }
  stream_.synchronize();
}

}  // namespace pumice::onnx
