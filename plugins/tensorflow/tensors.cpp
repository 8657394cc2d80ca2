#include "tensors.h"

#include "base/check.h"
#include "runtime/addresses.h"

namespace pumice::tensorflow {
namespace {

/// In DType's order. TensorFlow has no complex32.
constexpr std::array<c::Type, kDTypes.size()> kTypeNumbers{10, 4, 6,  5,  3,  9,  19, 14,
                                                           1,  2, 17, 22, 23, -1, 8,  18};

struct HostMemory final : graph::Storage {
  HostMemory(int64_t size, void* memory) : Storage(size), start(static_cast<std::byte*>(memory)) {}
  std::byte* start;
};

template <class T>
T* elements_at(const View& view) {
  return reinterpret_cast<T*>(static_cast<HostMemory&>(*view.storage).start);
}

View layout_of(const c::Tensor* tensor) {
  Dims shape;
  for (int dim = 0, rank = tf.NumDims(tensor); dim < rank; ++dim) shape.push_back(tf.Dim(tensor, dim));
  return View::contiguous(nullptr, dtype_of(tf.TensorType(tensor)), shape);
}

/// Calls `visit` with the offsets of each pair of elements, for two views of one shape.
template <class Visit>
void walk(const View& first, const View& second, const Visit& visit, int dim, int64_t in_first,
          int64_t in_second) {
  if (dim == first.rank()) return visit(in_first, in_second);
  for (int64_t index = 0; index < first.shape[dim]; ++index)
    walk(first, second, visit, dim + 1, in_first + index * first.strides[dim],
         in_second + index * second.strides[dim]);
}

template <class T>
std::vector<Scalar> elements_as(const View& view) {
  std::vector<Scalar> elements;
  const auto take = [&](int64_t offset, int64_t /*same*/) {
    elements.emplace_back(elements_at<T>(view)[offset]);
  };
  walk(view, view, take, 0, view.offset, view.offset);
  return elements;
}

}  // namespace

c::Type type_number(DType dtype) { return kTypeNumbers[static_cast<size_t>(dtype)]; }

DType dtype_of(c::Type type) {
  const auto index = std::ranges::find(kTypeNumbers, type) - kTypeNumbers.begin();
  require<Unsupported>(index < std::ssize(kTypeNumbers), "Pumice has nothing like TensorFlow's type {}",
                       type);
  return static_cast<DType>(index);
}

View device_view(Stream& stream, const c::Tensor* tensor) {
  View view = layout_of(tensor);
  if (view.numel() == 0) return ops::empty(stream, view.dtype, view.shape);
  auto [storage, offset] = runtime::place_at(tf.TensorData(tensor));
  view.storage = std::move(storage);
  view.offset = offset / size_of(view.dtype);
  return view;
}

View host_view(const c::Tensor* tensor) {
  View view = layout_of(tensor);
  view.storage = std::make_shared<HostMemory>(view.numel() * size_of(view.dtype), tf.TensorData(tensor));
  return view;
}

bool is_on_host(const View& view) { return dynamic_cast<const HostMemory*>(view.storage.get()) != nullptr; }

View on_device(Stream& stream, View view) {
  if (!is_on_host(view)) return view;
  graph::StorageRef copy = stream.allocate(view.storage->bytes);
  stream.upload({elements_at<std::byte>(view), static_cast<size_t>(copy->bytes)}, copy, 0);
  view.storage = std::move(copy);
  return view;
}

std::vector<Scalar> elements_of(const View& view) {
  invariant(is_on_host(view), "a kernel is registered to take on the host what it reads there");
  switch (view.dtype) {
    case DType::Bool: return elements_as<bool>(view);
    case DType::I16: return elements_as<int16_t>(view);
    case DType::I32: return elements_as<int32_t>(view);
    case DType::I64: return elements_as<int64_t>(view);
    case DType::U64: return elements_as<uint64_t>(view);
    case DType::F32: return elements_as<float>(view);
    case DType::F64: return elements_as<double>(view);
    default: fail<Unsupported>("Pumice reads no {} on the host", name_of(view.dtype));
  }
}

Integers integers_of(const View& view) {
  Integers integers;
  for (const Scalar element : elements_of(view)) integers.push_back(element.as<int64_t>());
  return integers;
}

void update_on_host(const View& out, const View& source, int32_t (*combine)(int32_t, int32_t)) {
  const Dims shape = broadcast(out.shape, source.shape);
  auto* const to = elements_at<int32_t>(out);
  const auto* const from = elements_at<int32_t>(source);
  const auto update = [&](int64_t target, int64_t origin) { to[target] = combine(to[target], from[origin]); };
  walk(out.expand(shape), source.expand(shape), update, 0, out.offset, source.offset);
}

void copy_on_host(const View& out, const View& source) {
  update_on_host(out, source.expand(out.shape), [](int32_t /*old*/, int32_t value) { return value; });
}

void fill_on_host(const View& out, int32_t value) {
  copy_on_host(out, View::contiguous(std::make_shared<HostMemory>(sizeof value, &value), DType::I32, {}));
}

}  // namespace pumice::tensorflow
