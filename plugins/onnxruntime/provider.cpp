#include "provider.h"

#include <map>
#include <memory>
#include <unordered_map>

#include "devices/devices.h"
#include "operators/table.h"
#include "subgraph.h"

namespace pumice::onnx {
namespace {

/// A subgraph, as ONNX Runtime calls it.
struct Compiled : OrtNodeComputeInfo {
  Compiled(int device, Ort::ConstGraph graph, Ort::ConstNode fused)
      : OrtNodeComputeInfo{ORT_API_VERSION}, subgraph(device, graph, fused) {
    CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) {
      return guarded([&] { *state = nullptr; });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void* /*state*/) {};
    Compute = [](OrtNodeComputeInfo* self, void* /*state*/, OrtKernelContext* context) {
      return guarded([&] { static_cast<Compiled*>(self)->subgraph.run(Ort::KernelContext(context)); });
    };
  }

  const Subgraph subgraph;
};

/// Where a node comes among the alternating turns of the device and the CPU. The device has the even ones.
using Stage = int;

/// The first stage of the node's own kind that is not before any of its inputs'.
Stage stage_of(Ort::ConstNode node, bool on_device, const std::unordered_map<std::string, Stage>& made_at) {
  Stage stage = 0;
  for (const auto& inputs : {node.GetInputs(), node.GetImplicitInputs()}) {
    for (const Ort::ConstValueInfo& input : inputs) {
      const auto found = input != nullptr ? made_at.find(input.GetName()) : made_at.end();
      if (found != made_at.end()) stage = std::max(stage, found->second);
    }
  }
  return (stage % 2 == 0) == on_device ? stage : stage + 1;
}

thread_local std::string refusals;

}  // namespace

const std::string& latest_refusals() { return refusals; }

Provider::Provider(int device, const OrtLogger* logger)
    : OrtEp{ORT_API_VERSION}, device_(device), stream_(devices::stream(device)), logger_(logger) {
  refusals.clear();
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** results, OrtNode** /*context_nodes*/) noexcept {
    return guarded([&] {
      auto& provider = static_cast<Provider&>(*self);
      provider.has_compiled_ = true;
      std::vector<std::unique_ptr<Compiled>> compiled;
      for (size_t index = 0; index < count; ++index) {
        compiled.push_back(std::make_unique<Compiled>(provider.device_, Ort::ConstGraph(graphs[index]),
                                                      Ort::ConstNode(fused[index])));
      }
      for (size_t index = 0; index < count; ++index) results[index] = compiled[index].release();
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** compiled, size_t count) noexcept {
    for (OrtNodeComputeInfo* const each : std::span(compiled, count)) delete static_cast<Compiled*>(each);
  };
}

bool Provider::can_run(Ort::ConstNode node) const {
  if (!node.GetEpName().empty()) return false;
  try {
    require_support(read_node(node), stream_.capabilities());
    return true;
  } catch (const Unsupported& reason) {
    ORT_CXX_LOG(
        logger_, ORT_LOGGING_LEVEL_INFO,
        fmt::format("Pumice leaves {} node '{}': {}", node.GetOperatorType(), node.GetName(), reason.what())
            .c_str());
    refusals += fmt::format("{}\t{}\t{}\n", node.GetOperatorType(), node.GetName(), reason.what());
    return false;
  }
}

void Provider::claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) const {
  // ONNX Runtime also offers the bodies of If and Loop, and the nodes of each function that it has had to
  // inline. But it then rejects its own graph: for a fused node in a body, or before 1.24.4 for a repeated
  // name.
  if (has_compiled_ || graph.GetParentNode() != nullptr) return;
  refusals.clear();

  // A group must have no path that leaves it and comes back, and the nodes of one stage have none.
  std::unordered_map<std::string, Stage> made_at;
  std::map<Stage, std::vector<const OrtNode*>> groups;
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    const bool on_device = can_run(node);
    const Stage stage = stage_of(node, on_device, made_at);
    for (const Ort::ConstValueInfo& output : node.GetOutputs()) {
      if (output != nullptr) made_at[output.GetName()] = stage;
    }
    if (on_device) groups[stage].push_back(node);
  }
  const OrtNodeFusionOptions options{ORT_API_VERSION, /*drop_constant_initializers=*/true};
  for (const auto& [stage, nodes] : groups)
    Ort::ThrowOnError(
        Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(), nodes.size(), &options));
}

}  // namespace pumice::onnx
