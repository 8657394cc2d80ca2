#include "subgraph.h"

#include "device_memory.h"
#include "devices/devices.h"
#include "ops/indexing/bit_fields.h"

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
  Body body;
  std::unordered_map<std::string, Operand> made;
  for (const Ort::ConstNode& source : graph.GetNodes()) {
    for (const Operand& output : body.nodes.emplace_back(read_node(source)).outputs)
      made.emplace(output.name, output);
  }
  for (const Ort::ConstValueInfo& input : fused.GetInputs()) body.inputs.push_back({input.GetName()});
  for (const Ort::ConstValueInfo& output : fused.GetOutputs()) outputs_.push_back(made.at(output.GetName()));
  body.outputs = outputs_;
  {
    Uploads uploads(stream_);
    program_ = std::make_unique<Program>(uploads, std::move(body));
  }
  stream_.synchronize();
}

void Subgraph::queue(Ort::KernelContext context) const {
  std::vector<View> inputs;
  for (size_t index = 0; index < context.GetInputCount(); ++index) {
    const Ort::ConstValue input = context.GetInput(index);
    inputs.push_back(unpacked(stream_, input, input_view(stream_, input)));
  }
  Run run{stream_, context};
  const std::vector<View> results = program_->run(run, std::move(inputs));
  for (size_t index = 0; index < results.size(); ++index) {
    const View& result = results[index];
    const View output = output_view(stream_, context, index, result.shape);
    if (const std::optional<Coding>& coding = outputs_[index].coding; coding && coding->bits < 8) {
      ops::pack_fields(stream_, output, coding->bits, on_device(stream_, result));
    } else if (!output.same_elements(result)) {
      ops::copy(stream_, as_plain_bits(output), as_plain_bits(on_device(stream_, result)));
    }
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
