#include "capi/call.h"
#include "capi/handles.h"
#include "runtime/constants.h"

using namespace pumice;
using capi::answer;
using capi::given;

namespace {

graph::View tensor_for(runtime::Stream& stream, const pumice_layout& layout) {
  require(layout.rank <= capi::kMostDimensions, "expected at most {} dimensions, but got {}",
          capi::kMostDimensions, layout.rank);
  const Dims shape = capi::checked_shape(Dims(given(layout.shape, layout.rank, "the shape")));
  runtime::Capture capture(stream);
  return ops::empty(capture, capi::dtype_from(layout.dtype), shape);
}

}  // namespace

pumice_status pumice_graph_create(const pumice_device* device, pumice_graph** graph) {
  return answer([&] {
    pumice_graph*& result = given(graph, "the place for the graph");
    result = new pumice_graph{given(device, "the device").stream};
  });
}

void pumice_graph_destroy(pumice_graph* graph) { capi::destroy(graph); }

pumice_status pumice_graph_input(pumice_graph* graph, pumice_layout layout, const pumice_tensor** tensor) {
  return answer([&] {
    pumice_graph& self = given(graph, "the graph");
    const pumice_tensor*& result = given(tensor, "the place for the tensor");
    result = self.add(tensor_for(*self.stream, layout));
    self.inputs.push_back(result->view.storage);
  });
}

pumice_status pumice_graph_constant(pumice_graph* graph, pumice_layout layout, const void* data, size_t size,
                                    const pumice_tensor** tensor) {
  return answer([&] {
    pumice_graph& self = given(graph, "the graph");
    const pumice_tensor*& result = given(tensor, "the place for the tensor");
    graph::View view = tensor_for(*self.stream, layout);
    require(std::cmp_equal(size, view.storage->bytes), "a {} constant of shape {} has {} bytes, but got {}",
            name_of(view.dtype), to_string(view.shape), view.storage->bytes, size);
    view.storage =
        std::make_shared<runtime::Constant>(given(static_cast<const std::byte*>(data), size, "the data"));
    result = self.add(view);
  });
}

pumice_status pumice_tensor_layout(const pumice_tensor* tensor, pumice_layout* layout) {
  return answer([&] {
    const graph::View& view = given(tensor, "the tensor").view;
    given(layout, "the place for the layout") = {static_cast<pumice_dtype>(view.dtype),
                                                 static_cast<size_t>(view.rank()), view.shape.begin()};
  });
}

pumice_status pumice_graph_call(pumice_graph* graph, const char* operation,
                                const pumice_tensor* const* operands, size_t operand_count,
                                const pumice_option* options, size_t option_count,
                                const pumice_tensor** results, size_t result_count) {
  return answer([&] {
    pumice_graph& self = given(graph, "the graph");
    const capi::Operation* const found = capi::find_operation(&given(operation, "the operation's name"));
    require(found != nullptr, "there is no operation called {:.100}", operation);
    self.extend(
        operation, given(results, result_count, "the place for the results"), [&](ops::Stream& stream) {
          return capi::Call::make(stream, *found,
                                  self.views_of(given(operands, operand_count, "the list of operands")),
                                  given(options, option_count, "the list of options"));
        });
  });
}

const char* pumice_operation_signature(size_t index) {
  const char* signature = nullptr;
  answer([&] {
    if (index < capi::all_operations().size()) signature = capi::all_operations()[index].signature.c_str();
  });
  return signature;
}
