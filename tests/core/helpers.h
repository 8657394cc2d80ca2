#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "graph/expression.h"
#include "graph/node.h"
#include "vulkan/device/traits.h"

namespace pumice::tests {

using graph::Expression;
using graph::Node;
using graph::StorageRef;
using graph::Value;
using graph::View;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// Matches a function that throws `ErrorType` with each of `parts` in its message.
template <class ErrorType = InvalidArgument, class... Parts>
auto throws(const Parts&... parts) {
  return ::testing::ThrowsMessage<ErrorType>(::testing::AllOf(::testing::HasSubstr(parts)...));
}

/// Avoids the standard distributions, so that a seed gives the same case with every library.
class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}

  int below(int64_t limit) { return static_cast<int>(engine_() % limit); }
  bool one_in(int64_t count) { return below(count) == 0; }
  auto pick(const auto& items) { return items[below(std::ssize(items))]; }
  template <class Items>
  Items shuffled(Items items) {
    for (int64_t count = std::ssize(items); count > 1; --count)
      std::swap(items[count - 1], items[below(count)]);
    return items;
  }

 private:
  std::mt19937 engine_;
};

inline vulkan::Traits large_gpu() {
  return {.name = "Large GPU",
          .kind = vulkan::Kind::Discrete,
          .tiling = vulkan::Tiling::LargeGpu,
          .compute_units = 64,
          .memory_bytes = int64_t{64} << 30,
          .free_memory_bytes = int64_t{64} << 30,
          .max_allocation_bytes = int64_t{4} << 30,
          .shared_memory_bytes = 64 << 10,
          .max_group_threads = 1024,
          .unified_memory = true,
          .storage_8bit = true,
          .storage_16bit = true,
          .float64 = true};
}

inline StorageRef allocate(int64_t bytes) { return std::make_shared<graph::Storage>(bytes); }

inline View tensor(const Dims& shape, DType dtype = DType::I32) {
  return View::contiguous(allocate(shape.product() * size_of(dtype)), dtype, shape);
}

/// Where the element at a row-major `position` lies in the storage.
inline int64_t offset_at(const View& view, int64_t position) {
  int64_t offset = view.offset;
  for (int dim = view.rank(); dim-- > 0; position /= view.shape[dim]) {
    offset += position % view.shape[dim] * view.strides[dim];
  }
  return offset;
}

inline Node map(std::string_view name, const View& out, const std::function<Value(Expression&)>& body) {
  Expression element(out.shape);
  element.write(out, body(element));
  return make_node(name, graph::Map{}, element.finish());
}

inline Node add(const View& out, const View& a, const View& b) {
  return map("add", out, [&](Expression& at) {
    const Value first = at.read(a);
    return first + at.read(b);
  });
}

inline Node scale(const View& out, const View& input, Scalar factor = 2) {
  return map("scale", out, [&](Expression& at) {
    const Value value = at.read(input);
    return value * at.argument(factor, out.dtype);
  });
}

inline graph::Port load(const View& input, const Dims& axis_ranks) {
  Expression at(input.shape, axis_ranks);
  at.yield(at.read(input));
  return at.finish();
}

inline graph::Port store(const View& out, const Dims& axis_ranks) {
  Expression at(out.shape, axis_ranks);
  at.write(out, at.given(0, out.dtype));
  return at.finish();
}

inline Node matmul(const View& out, const View& a, const View& b) {
  const Dims axes{0, 1, 1};
  return make_node("matmul", graph::Matmul{}, load(a, axes), load(b.transpose(0, 1), axes), store(out, axes));
}

/// Sums the last dimension of `input`.
inline Node sum(const View& out, const View& input) {
  return make_node("sum", graph::Reduce{{graph::Reducer::Sum}}, load(input, {out.rank(), 1}),
                   store(out, {out.rank()}));
}

/// A row-wise operation: each element plus the sum of its last dimension.
inline Node add_row_sums(const View& out, const View& input) {
  const Dims axes{input.rank() - 1, 1};
  Expression row(input.shape.slice(0, input.rank() - 1));
  row.yield(row.given(0, out.dtype));
  Expression element(input.shape, axes);
  element.write(out, element.read(input) + element.given(0, out.dtype));
  return make_node("add_row_sums", graph::Reduce{{graph::Reducer::Sum}}, load(input, axes), row.finish(),
                   element.finish());
}

}  // namespace pumice::tests
