#include "partition.h"

#include <unordered_map>

#include "operators/table.h"

namespace pumice::onnx {
namespace {

/// Where a node comes among the alternating turns of the device and the CPU. The device has the even ones,
/// and the nodes of each are a group.
using Stage = int;

class Partitioner {
 public:
  Partitioner(Ort::ConstGraph graph, const backend::Capabilities& device, bool passes_captures)
      : passes_captures_(passes_captures) {
    for (const Ort::ConstNode& source : graph.GetNodes()) add(source, device);
    for (const Ort::ConstValueInfo& output : graph.GetOutputs()) uses_[output.GetName()].leaves_model = true;
  }

  Partition finish() {
    // Each refusal may move other nodes to later stages.
    for (size_t refused = SIZE_MAX;
         std::exchange(refused, result_.refusals.size()) != result_.refusals.size();) {
      assign_stages();
      for (Entry& entry : entries_) refuse_unless(entry, [&] { require_reachable_operands(entry); });
    }
    std::map<Stage, std::vector<const OrtNode*>> groups;
    for (const Entry& entry : entries_) {
      if (entry.on_device) groups[entry.stage].push_back(entry.source);
    }
    for (auto& [stage, nodes] : groups) result_.groups.push_back(std::move(nodes));
    return std::move(result_);
  }

 private:
  struct Entry {
    Ort::ConstNode source;
    bool on_device;
    Node node;
    /// With those that its bodies read.
    std::vector<std::string> inputs;
    Stage stage = 0;
  };

  /// Of one value. Nodes are named by their positions.
  struct Uses {
    std::optional<size_t> producer;
    std::vector<size_t> readers;
    /// The nodes whose bodies read it.
    std::vector<size_t> captors;
    bool leaves_model = false;
  };

  template <class Check>
  void refuse_unless(Entry& entry, Check check) {
    try {
      if (entry.on_device) check();
    } catch (const Unsupported& reason) {
      entry.on_device = false;
      result_.refusals.push_back({entry.source, reason.what()});
    }
  }

  void add(Ort::ConstNode source, const backend::Capabilities& device) {
    const size_t position = entries_.size();
    entries_.push_back({source, source.GetEpName().empty()});
    Entry& entry = entries_.back();
    refuse_unless(entry, [&] { require_support(entry.node = read_node(source), device); });
    for (const Ort::ConstValueInfo& input : source.GetInputs()) {
      if (input != nullptr) uses_[entry.inputs.emplace_back(input.GetName())].readers.push_back(position);
    }
    for (const Ort::ConstValueInfo& input : source.GetImplicitInputs())
      uses_[entry.inputs.emplace_back(input.GetName())].captors.push_back(position);
    for (const Ort::ConstValueInfo& output : source.GetOutputs()) {
      if (output != nullptr) uses_[output.GetName()].producer = position;
    }
  }

  /// Each node gets the first stage of its own kind that is not before any of its inputs'.
  void assign_stages() {
    for (Entry& entry : entries_) {
      Stage stage = 0;
      for (const std::string& input : entry.inputs) {
        if (const std::optional<size_t> producer = uses_.at(input).producer)
          stage = std::max(stage, entries_[*producer].stage);
      }
      entry.stage = (stage % 2 == 0) == entry.on_device ? stage : stage + 1;
    }
  }

  void require_reachable_operands(const Entry& entry) const {
    const auto is_in_group = [&](size_t position) { return entries_[position].stage == entry.stage; };
    const auto is_made_in_group = [&](const Uses& uses) {
      return uses.producer && is_in_group(*uses.producer);
    };
    for (const auto* const operands : {&entry.node.inputs, &entry.node.outputs}) {
      for (const Operand& operand : *operands) {
        if (!operand.is_sequence) continue;
        const Uses& uses = uses_.at(operand.name);
        require<Unsupported>(
            is_made_in_group(uses) && !uses.leaves_model && std::ranges::all_of(uses.readers, is_in_group) &&
                std::ranges::all_of(uses.captors, is_in_group),
            "'{}' is a sequence, which ONNX Runtime can neither give to a plug-in nor take from one",
            operand.name);
      }
    }
    for (const Operand& capture : std::span(entry.node.inputs).last(entry.node.captures)) {
      const Uses& uses = uses_.at(capture.name);
      require<Unsupported>(
          passes_captures_ || is_made_in_group(uses) || std::ranges::any_of(uses.readers, is_in_group),
          "only a body reads '{}', and ONNX Runtime before 1.27 does not pass that on", capture.name);
    }
  }

  bool passes_captures_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string, Uses> uses_;
  Partition result_;
};

}  // namespace

Partition partition(Ort::ConstGraph graph, const backend::Capabilities& device, bool passes_captures) {
  return Partitioner(graph, device, passes_captures).finish();
}

}  // namespace pumice::onnx
