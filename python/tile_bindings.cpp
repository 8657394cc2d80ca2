#include "tile_bindings.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "base/error.h"
#include "devices/devices.h"
#include "ops/map.h"
#include "runtime/listing.h"
#include "tile/function.h"

namespace pumice::tile {
namespace {

/// A dtype's name, and a shape.
using NamedType = std::pair<std::string, std::vector<int64_t>>;
using InputType = std::variant<int64_t, NamedType>;
template <class Byte>
using Bytes = nanobind::ndarray<Byte, nanobind::ndim<1>, nanobind::c_contig, nanobind::device::cpu>;
using HostInput = std::pair<InputType, Bytes<const uint8_t>>;

TensorType type_named(const InputType& named) {
  if (const auto* integer = std::get_if<int64_t>(&named)) return {DType::I64, {}, *integer};
  const auto& [name, shape] = std::get<NamedType>(named);
  const auto dtype = std::ranges::find(kDTypes, name, &DTypeInfo::name);
  if (dtype == kDTypes.end()) throw InvalidArgument("Tile has no " + name + " type");
  return {static_cast<DType>(dtype - kDTypes.begin()), Dims(shape)};
}

std::vector<TensorType> types_named(const std::vector<InputType>& named) {
  std::vector<TensorType> types;
  std::ranges::transform(named, std::back_inserter(types), type_named);
  return types;
}

std::vector<NamedType> named_output_types(const Function& function, const std::vector<InputType>& inputs) {
  std::vector<NamedType> outputs;
  for (const TensorType& type : function.output_types(types_named(inputs))) {
    outputs.emplace_back(name_of(type.dtype), std::vector(type.shape.begin(), type.shape.end()));
  }
  return outputs;
}

std::vector<graph::View> upload_all(runtime::Stream& stream, const std::vector<HostInput>& inputs) {
  std::vector<graph::View> views;
  for (const auto& [named, bytes] : inputs) {
    const TensorType type = type_named(named);
    views.push_back(type.constant ? integer_input(*type.constant)
                                  : ops::empty(stream, type.dtype, type.shape));
    stream.upload(std::as_bytes(std::span(bytes.data(), bytes.size())), views.back().storage, 0);
  }
  return views;
}

void run_on_host_arrays(const Function& function, int device, const std::vector<HostInput>& inputs,
                        const std::vector<Bytes<uint8_t>>& outputs) {
  runtime::Stream& stream = devices::stream(device);
  const nanobind::gil_scoped_release released;
  const std::vector<graph::View> results = function(stream, upload_all(stream, inputs));
  // One window for all of them.
  stream.synchronize();
  for (size_t number = 0; number < results.size(); ++number) {
    const Bytes<uint8_t>& bytes = outputs.at(number);
    stream.download(results[number].storage, 0,
                    std::as_writable_bytes(std::span(bytes.data(), bytes.size())));
  }
}

std::vector<std::string> glsl_for_host_arrays(const Function& function, int device,
                                              const std::vector<HostInput>& inputs) {
  runtime::Stream& stream = devices::stream(device);
  const nanobind::gil_scoped_release released;
  const std::vector<graph::View> views = upload_all(stream, inputs);
  return runtime::list_kernels(stream, [&] { return function(stream, views); });
}

}  // namespace
}  // namespace pumice::tile

void define_tile(nanobind::module_& module) {
  using namespace pumice::tile;
  const nanobind::exception<SourceError> error(module, "TileError", PyExc_ValueError);
  error.attr("__module__") = "pumice.tile";
  nanobind::class_<Function>(module, "TileFunction")
      .def(nanobind::init<std::string_view>())
      .def("input_names", &Function::input_names)
      .def("output_names", &Function::output_names)
      .def("output_types", named_output_types)
      .def("outputs_that_gradients_read",
           [](const Function& function, const std::vector<InputType>& inputs) {
             return function.outputs_that_gradients_read(types_named(inputs));
           })
      .def("run", run_on_host_arrays)
      .def("glsl", glsl_for_host_arrays);
}
