// Tile functions as operators, which pumice/tile/tensors.py joins to autograd. They take the function's
// source, so that they hold no state.

#include <mutex>

#include "base/lru_cache.h"
#include "bridge.h"
#include "runtime/listing.h"
#include "tile/function.h"

namespace pumice::pytorch {
namespace {

using MaybeTensors = c10::List<std::optional<Tensor>>;

tile::Function tile_function(std::string_view source) {
  // What a function holds grows with its source.
  constexpr size_t kSourceBytesKept = 256 << 10;
  constexpr size_t kOverhead = 512;
  static std::mutex mutex;
  static LruCache<tile::Function> functions(kSourceBytesKept);
  const Digest key = Digest::of(source);
  const std::scoped_lock lock(mutex);
  if (const auto found = functions.find(key)) return *found;
  const auto made = std::make_shared<const tile::Function>(source);
  functions.insert(key, made, source.size() + kOverhead);
  return *made;
}

bool is_host_integer(const Tensor& tensor) {
  return tensor.is_cpu() && tensor.dim() == 0 && tensor.scalar_type() == at::kLong;
}

std::vector<View> views_of_all(at::TensorList tensors) {
  std::vector<View> views;
  for (const Tensor& tensor : tensors) {
    views.push_back(is_host_integer(tensor) ? tile::integer_input(tensor.item<int64_t>()) : view_of(tensor));
  }
  return views;
}

std::vector<std::optional<View>> views_of_some(const MaybeTensors& tensors) {
  std::vector<std::optional<View>> views;
  for (size_t number = 0; number < tensors.size(); ++number) views.push_back(view_of(tensors.get(number)));
  return views;
}

/// Calls `work(function, views)` on the device of the inputs.
template <class Work>
auto with_tile(std::string_view source, at::TensorList inputs, Work work) {
  std::optional<at::Device> device;
  for (const Tensor& input : inputs) {
    if (is_host_integer(input)) continue;
    TORCH_CHECK(input.device().type() == kDeviceType,
                "a Tile function takes tensors on a Pumice device, or NumPy arrays, but got a tensor on ",
                input.device());
    TORCH_CHECK(input.device() == device.value_or(input.device()),
                "a Tile function takes tensors on one device, but got ", device, " and ", input.device());
    device = input.device();
  }
  TORCH_CHECK(device, "a Tile function of tensors needs one that is on a Pumice device");
  const c10::OptionalDeviceGuard guard(device);
  return with_torch_errors([&] { return work(tile_function(source), views_of_all(inputs)); });
}

void run_tile(std::string_view source, at::TensorList inputs, at::TensorList outputs) {
  with_tile(source, inputs, [&](const tile::Function& function, const std::vector<View>& views) {
    function.run(stream(), views, views_of_all(outputs));
  });
}

void differentiate_tile(std::string_view source, at::TensorList inputs, const MaybeTensors& outputs,
                        const MaybeTensors& of_outputs, const MaybeTensors& of_inputs) {
  with_tile(source, inputs, [&](const tile::Function& function, const std::vector<View>& views) {
    function.differentiate(stream(), views,
                           {views_of_some(of_outputs), views_of_some(of_inputs), views_of_some(outputs)});
  });
}

std::vector<std::string> glsl_of_tile(std::string_view source, at::TensorList inputs) {
  return with_tile(source, inputs, [&](const tile::Function& function, const std::vector<View>& views) {
    return runtime::list_kernels(stream(), [&] { return function(stream(), views); });
  });
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(pumice, m) {
  m.def("tile(str source, Tensor[] inputs, Tensor(a!)[] outputs) -> ()", run_tile);
  m.def(
      "tile_gradients(str source, Tensor[] inputs, Tensor?[] outputs, Tensor?[] of_outputs, "
      "Tensor(a!)?[] of_inputs) -> ()",
      differentiate_tile);
  m.def("tile_glsl(str source, Tensor[] inputs) -> str[]", glsl_of_tile);
}

}  // namespace pumice::pytorch
