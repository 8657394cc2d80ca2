#include "program.h"

#include "device_memory.h"
#include "widening.h"

namespace pumice::onnx {

View Uploads::load(const OrtValueInfo* weight, bool stay_packed) {
  const Ort::ConstValue tensor = initializer_of(weight);
  View& stored = stored_[weight];
  if (!stored.storage) stored = uploaded(stream, tensor);
  return stay_packed ? stored : unpacked(stream, tensor, stored);
}

Program::Program(Uploads& uploads, Body body) {
  Names inputs;
  Names outputs;
  for (const Operand& input : body.inputs) inputs_.push_back(slot_of(*inputs.insert(input.name).first));
  inputs.erase("");
  for (const Operand& output : body.outputs) {
    outputs.insert(output.name);
    outputs_.push_back(slot_to_read(uploads, output));
  }
  std::vector<Node> nodes;
  for (Node& node : body.nodes) std::ranges::move(parts_of(std::move(node)), std::back_inserter(nodes));
  for (Node& node : widen_inner_values(std::move(nodes), inputs, outputs)) add_step(uploads, std::move(node));
  find_last_uses();
}

Program::Slot Program::slot_of(const std::string& name) {
  const auto [entry, is_new] = slots_.emplace(name, constants_.size());
  if (is_new) constants_.emplace_back();
  return entry->second;
}

Program::Slot Program::slot_to_read(Uploads& uploads, const Operand& operand, bool stays_packed) {
  // No name in a model holds a null character.
  const Slot slot = slot_of(stays_packed ? operand.name + '\0' : operand.name);
  View& constant = constants_[slot];
  if (!constant.storage && operand.value) constant = *operand.value;
  if (!constant.storage && operand.weight != nullptr) constant = uploads.load(operand.weight, stays_packed);
  return slot;
}

void Program::add_step(Uploads& uploads, Node node) {
  Step step{std::move(node)};
  step.op = &operator_for(step.node);
  for (const Operand& input : step.node.inputs)
    step.inputs.push_back(slot_to_read(uploads, input, input.has_nibbles && step.op->takes_nibbles));
  for (Operand& output : step.node.outputs) {
    const auto exit = std::ranges::find(outputs_, step.outputs.emplace_back(slot_of(output.name)));
    if (exit != outputs_.end()) output.exit = exit - outputs_.begin();
  }
  for (auto& [name, body] : step.node.bodies)
    body.program =
        std::make_shared<Program>(uploads, Body{body.inputs, body.outputs, std::exchange(body.nodes, {})});
  const auto is_constant = [&](Slot slot) { return slot == 0 || constants_[slot].storage; };
  if (std::ranges::all_of(step.inputs, is_constant) && !step.op->is_random && step.node.bodies.empty()) {
    Run loading{uploads.stream};
    execute(loading, step, constants_);
  } else {
    steps_.push_back(std::move(step));
  }
}

void Program::find_last_uses() {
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

void Program::execute(Run& run, const Step& step, Tensors& tensors) {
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

std::vector<View> Program::run(Run& run, std::vector<View> inputs) const {
  require(inputs.size() == inputs_.size(), "its body takes {} values, but is given {}", inputs_.size(),
          inputs.size());
  Tensors tensors = constants_;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs_[index] != 0) tensors[inputs_[index]] = std::move(inputs[index]);
  }
  for (const Step& step : steps_) execute(run, step, tensors);
  run.shared.clear();
  Tensors outputs;
  for (const Slot slot : outputs_) outputs.push_back(tensors[slot]);
  return outputs;
}

}  // namespace pumice::onnx
