/// @file
/// A thin C++20 wrapper for pumice.h, which states the contracts. Failures are thrown as pumice::Error.

#pragma once

#include <array>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "pumice.h"

// The inner name keeps these apart from the library's own classes.
namespace pumice::inline v1 {

/// A call that failed, with its status and its message.
class Error : public std::runtime_error {
 public:
  explicit Error(pumice_status failure) : std::runtime_error(pumice_last_error()), status(failure) {}

  pumice_status status;
};

/// Throws Error unless a call of the C API succeeded.
inline void check(pumice_status status) {
  if (status != PUMICE_OK) throw Error(status);
}

namespace detail {

/// What `function` leaves in its last argument.
template <class Result, class Function, class... Arguments>
Result ask(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

}  // namespace detail

/// A GPU or the CPU. Copies of this, as of each class here, share one handle.
class Device {
 public:
  /// Device 0 is the best GPU, or the CPU if there is none.
  explicit Device(uint32_t index = 0)
      : handle_(detail::ask<pumice_device*>(pumice_device_open, index), pumice_device_destroy) {}
  /// Adopts a Vulkan device of your own.
  explicit Device(const pumice_vulkan& vulkan)
      : handle_(detail::ask<pumice_device*>(pumice_device_adopt, &vulkan), pumice_device_destroy) {}

  /// Takes Windows' LUID, or an array of its bytes.
  template <class Luid>
    requires(sizeof(Luid) == 8 && std::is_class_v<Luid>)
  static Device with_luid(const Luid& luid) {
    return {Owned{}, detail::ask<pumice_device*>(pumice_device_open_luid, &luid)};
  }
  /// Takes those of VkPhysicalDeviceIDProperties.
  static Device with_uuids(std::span<const uint8_t, 16> device, std::span<const uint8_t, 16> driver) {
    return {Owned{}, detail::ask<pumice_device*>(pumice_device_open_uuid, device.data(), driver.data())};
  }

  pumice_device* get() const { return handle_.get(); }
  std::string name() const { return detail::ask<const char*>(pumice_device_name, get()); }
  /// Whether `operation` takes tensors of `dtype` here.
  bool supports(const char* operation, pumice_dtype dtype) const {
    return detail::ask<bool>(pumice_device_supports, get(), operation, dtype);
  }
  bool has(pumice_fast_path path) const { return detail::ask<bool>(pumice_device_has, get(), path); }

 private:
  struct Owned {};
  Device(Owned /*tag*/, pumice_device* owned) : handle_(owned, pumice_device_destroy) {}

  std::shared_ptr<pumice_device> handle_;
};

/// Memory that another API has shared.
class Memory {
 public:
  Memory(const Device& device, const pumice_shared_memory& shared)
      : handle_(detail::ask<pumice_memory*>(pumice_memory_import, device.get(), &shared),
                pumice_memory_destroy) {}

  pumice_memory* get() const { return handle_.get(); }
  /// Some of its bytes, as an input or an output of a program.
  pumice_binding binding(uint64_t offset, uint64_t size) const {
    return detail::ask<pumice_binding>(pumice_memory_binding, get(), offset, size);
  }

 private:
  std::shared_ptr<pumice_memory> handle_;
};

/// A fence that another API has shared. The device's queue waits and signals, and the host does not.
class Fence {
 public:
  Fence(const Device& device, const pumice_handle& handle)
      : handle_(detail::ask<pumice_fence*>(pumice_fence_import, device.get(), &handle),
                pumice_fence_destroy) {}

  pumice_fence* get() const { return handle_.get(); }
  void queue_wait(uint64_t value) const { check(pumice_queue_wait(get(), value)); }
  void queue_signal(uint64_t value) const { check(pumice_queue_signal(get(), value)); }

 private:
  std::shared_ptr<pumice_fence> handle_;
};

using Shape = std::vector<int64_t>;

/// A value in a graph, which it keeps alive. An empty one stands for an optional operand that is left out.
struct Tensor {
  std::shared_ptr<pumice_graph> graph;
  const pumice_tensor* handle = nullptr;

  pumice_dtype dtype() const { return detail::ask<pumice_layout>(pumice_tensor_layout, handle).dtype; }
  Shape shape() const {
    const auto layout = detail::ask<pumice_layout>(pumice_tensor_layout, handle);
    return {layout.shape, layout.shape + layout.rank};
  }
};

/// A named number, or list of numbers, for an Operation.
struct Option {
  Option(std::string key, double value) : name(std::move(key)), values{value} {}
  Option(std::string key, std::initializer_list<double> list) : name(std::move(key)), values(list) {}
  Option(std::string key, const Shape& list) : name(std::move(key)), values(list.begin(), list.end()) {}

  std::string name;
  std::vector<double> values;
};

/// Any operation, as a function: `Operation("convolution", {{"padding", 1}})(image, weight, bias)`.
class Operation {
 public:
  explicit Operation(std::string name, std::vector<Option> options = {})
      : name_(std::move(name)), options_(std::move(options)) {}

  /// Adds it to the graph of its operands, and gives its first result.
  template <class... Rest>
  Tensor operator()(const Tensor& first, const Rest&... rest) const {
    return results<1>(first, rest...)[0];
  }

  /// The same, for its first `Count` results.
  template <size_t Count, class... Rest>
  std::array<Tensor, Count> results(const Tensor& first, const Rest&... rest) const {
    return call<Count>(first.graph, {first.handle, rest.handle...});
  }

  /// The same, for an operation that may have no operand to name the graph.
  template <size_t Count>
  std::array<Tensor, Count> call(const std::shared_ptr<pumice_graph>& graph,
                                 const std::vector<const pumice_tensor*>& operands) const {
    std::vector<pumice_option> options;
    for (const auto& [name, values] : options_)
      options.push_back({name.c_str(), values.data(), values.size()});
    std::array<const pumice_tensor*, Count> handles{};
    check(pumice_graph_call(graph.get(), name_.c_str(), operands.data(), operands.size(), options.data(),
                            options.size(), handles.data(), Count));
    std::array<Tensor, Count> tensors;
    for (size_t index = 0; index < Count; ++index) tensors[index] = {graph, handles[index]};
    return tensors;
  }

 private:
  std::string name_;
  std::vector<Option> options_;
};

/// A number, in the graph and the dtype of `like`.
inline Tensor scalar(double value, const Tensor& like) {
  return Operation("full", {{"value", value}, {"dtype", 1.0 * like.dtype()}}).call<1>(like.graph, {})[0];
}

#define PUMICE_OPERATOR(symbol, name, first, second)                                                         \
  inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return Operation(name)(first, second); } \
  inline Tensor operator symbol(const Tensor& a, double b) { return a symbol scalar(b, a); }                 \
  inline Tensor operator symbol(double a, const Tensor& b) { return scalar(a, b) symbol b; }
PUMICE_OPERATOR(+, "add", a, b)
PUMICE_OPERATOR(-, "sub", a, b)
PUMICE_OPERATOR(*, "mul", a, b)
PUMICE_OPERATOR(/, "div", a, b)
PUMICE_OPERATOR(==, "eq", a, b)
PUMICE_OPERATOR(!=, "ne", a, b)
PUMICE_OPERATOR(<, "lt", a, b)
PUMICE_OPERATOR(<=, "le", a, b)
PUMICE_OPERATOR(>, "lt", b, a)
PUMICE_OPERATOR(>=, "le", b, a)
#undef PUMICE_OPERATOR

inline Tensor operator-(const Tensor& x) { return Operation("neg")(x); }

/// The first output of a function in the Tile language.
inline Tensor tile_function(const char* source, const std::vector<Tensor>& inputs) {
  std::vector<const pumice_tensor*> handles;
  for (const Tensor& input : inputs) handles.push_back(input.handle);
  Tensor output{inputs.at(0).graph};
  check(pumice_graph_tile(output.graph.get(), source, handles.data(), handles.size(), &output.handle, 1));
  return output;
}

/// Binds any contiguous range on the host.
template <class Range>
pumice_binding on_host(Range& range) {
  const std::span bytes = std::as_bytes(std::span(range));
  return {const_cast<std::byte*>(bytes.data()), nullptr, 0, bytes.size()};
}

/// A compiled graph. Its bindings are the inputs and then the outputs.
class Program {
 public:
  explicit Program(pumice_program* owned) : handle_(owned, pumice_program_destroy) {}

  pumice_program* get() const { return handle_.get(); }
  uint64_t scratch_size() const { return detail::ask<uint64_t>(pumice_program_scratch_size, get()); }
  /// Returns when the outputs are written.
  void run(std::span<const pumice_binding> bindings) const {
    check(pumice_program_run(get(), bindings.data(), bindings.size()));
  }
  /// Queues the work, from buffers only, and returns at once.
  void submit(std::span<const pumice_binding> bindings) const {
    check(pumice_program_submit(get(), bindings.data(), bindings.size()));
  }
  /// Waits for what was submitted, and throws any error that it met.
  void finish() const { check(pumice_program_finish(get())); }
  /// Records the work into your own command buffer, with `scratch_size()` bytes of scratch.
  void record(VkCommandBuffer_T* commands, std::span<const pumice_binding> bindings,
              pumice_binding scratch) const {
    check(pumice_program_record(get(), commands, bindings.data(), bindings.size(), scratch));
  }

 private:
  std::shared_ptr<pumice_program> handle_;
};

/// Operations on tensors of fixed shapes. Operation and the arithmetic operators add to it.
class Graph {
 public:
  explicit Graph(const Device& device)
      : handle_(detail::ask<pumice_graph*>(pumice_graph_create, device.get()), pumice_graph_destroy) {}

  const std::shared_ptr<pumice_graph>& get() const { return handle_; }

  /// Programs take their inputs in the order of these calls.
  Tensor input(pumice_dtype dtype, const Shape& shape) {
    const pumice_layout layout{dtype, shape.size(), shape.data()};
    return {handle_, detail::ask<const pumice_tensor*>(pumice_graph_input, handle_.get(), layout)};
  }

  /// Copies `values`, which are any contiguous range.
  template <class Range>
  Tensor constant(pumice_dtype dtype, const Shape& shape, const Range& values) {
    const pumice_layout layout{dtype, shape.size(), shape.data()};
    const pumice_binding data = on_host(values);
    return {handle_, detail::ask<const pumice_tensor*>(pumice_graph_constant, handle_.get(), layout,
                                                       data.host, data.size)};
  }

  /// Plans and compiles what `outputs` need.
  Program compile(const std::vector<Tensor>& outputs) {
    std::vector<const pumice_tensor*> handles;
    for (const Tensor& output : outputs) handles.push_back(output.handle);
    return Program(
        detail::ask<pumice_program*>(pumice_graph_compile, handle_.get(), handles.data(), handles.size()));
  }

 private:
  std::shared_ptr<pumice_graph> handle_;
};

}  // namespace pumice::inline v1
