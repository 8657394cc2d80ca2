#include "capi/call.h"
#include "capi/handles.h"
#include "tile/function.h"

using namespace pumice;
using capi::answer;
using capi::given;

namespace {

struct TileCall {
  tile::Function function;
  std::vector<graph::View> inputs;

  TileCall(const pumice_graph& graph, const char* source, std::span<const pumice_tensor* const> tensors)
      : function(&given(source, "the source")) {
    for (const pumice_tensor* tensor : tensors) inputs.push_back(graph.view_of(tensor));
  }
};

}  // namespace

pumice_status pumice_graph_tile(pumice_graph* graph, const char* source, const pumice_tensor* const* inputs,
                                size_t input_count, const pumice_tensor** outputs, size_t output_count) {
  return answer([&] {
    pumice_graph& self = given(graph, "the graph");
    const TileCall call(self, source, given(inputs, input_count, "the list of inputs"));
    self.extend("Tile", given(outputs, output_count, "the place for the outputs"), [&](ops::Stream& stream) {
      capi::Results made = call.function(stream, call.inputs);
      for (const graph::View& output : made) capi::checked_shape(output.shape);
      return made;
    });
  });
}

pumice_status pumice_graph_tile_gradients(pumice_graph* graph, const char* source,
                                          const pumice_tensor* const* inputs, size_t input_count,
                                          const pumice_tensor* const* output_gradients, size_t output_count,
                                          const pumice_tensor** input_gradients) {
  return answer([&] {
    pumice_graph& self = given(graph, "the graph");
    const TileCall call(self, source, given(inputs, input_count, "the list of inputs"));
    const auto seeds = self.views_of(given(output_gradients, output_count, "the list of gradients"));
    self.extend("Tile", given(input_gradients, input_count, "the place for the gradients"),
                [&](ops::Stream& stream) {
                  capi::Results made;
                  for (const graph::View& input : call.inputs)
                    made.push_back(ops::empty(stream, input.dtype, input.shape));
                  call.function.differentiate(stream, call.inputs, {seeds, {made.begin(), made.end()}});
                  return made;
                });
  });
}
