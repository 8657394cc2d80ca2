#include "provider.h"

#include <memory>

#include "devices/devices.h"
#include "partition.h"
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

thread_local std::string refusals;

}  // namespace

const std::string& latest_refusals() { return refusals; }

Provider::Provider(int device, const OrtLogger* logger, bool passes_captures)
    : OrtEp{ORT_API_VERSION},
      device_(device),
      stream_(devices::stream(device)),
      logger_(logger),
      passes_captures_(passes_captures) {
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

void Provider::claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) const {
  // ONNX Runtime also offers the bodies of If and Loop, and the nodes of each function that it has had to
  // inline. But it then rejects its own graph: for a fused node in a body, or before 1.24.4 for a repeated
  // name. So a body runs on the device only as a part of its node.
  if (has_compiled_ || graph.GetParentNode() != nullptr) return;
  refusals.clear();

  const Partition chosen = partition(graph, stream_.capabilities(), passes_captures_);
  for (const auto& [node, reason] : chosen.refusals) {
    ORT_CXX_LOG(logger_, ORT_LOGGING_LEVEL_INFO,
                fmt::format("Pumice leaves {} node '{}': {}", node.GetOperatorType(), node.GetName(), reason)
                    .c_str());
    refusals += fmt::format("{}\t{}\t{}\n", node.GetOperatorType(), node.GetName(), reason);
  }
  const OrtNodeFusionOptions options{ORT_API_VERSION, /*drop_constant_initializers=*/true};
  for (const std::vector<const OrtNode*>& nodes : chosen.groups)
    Ort::ThrowOnError(
        Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(), nodes.size(), &options));
}

}  // namespace pumice::onnx
