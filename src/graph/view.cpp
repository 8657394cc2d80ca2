#include "graph/view.h"

#include <cstdlib>
#include <limits>

#include "base/check.h"
#include "base/settings.h"

namespace pumice::graph {

View View::contiguous(StorageRef storage, DType dtype, const Dims& shape) {
  return {std::move(storage), dtype, 0, shape, contiguous_strides(shape)};
}

DType index_type(int64_t extent) {
  static const int64_t wide_from = std::min(settings().wide_index_from.value_or(INT64_MAX), int64_t{1} << 31);
  return extent < wide_from ? DType::I32 : DType::I64;
}

View View::positions(const Dims& shape) { return contiguous(nullptr, index_type(shape.product()), shape); }

View View::coordinates(const Dims& shape, int dim) {
  View view{nullptr, index_type(shape[dim]), 0, shape, Dims::filled(shape.size(), 0)};
  view.strides[dim] = 1;
  return view;
}

ByteRange View::span() const {
  int64_t lowest = offset;
  int64_t highest = offset;
  for (int dim = 0; dim < rank(); ++dim) {
    if (shape[dim] == 0) return {};
    (strides[dim] < 0 ? lowest : highest) += (shape[dim] - 1) * strides[dim];
  }
  return {lowest * size_of(dtype), (highest + 1) * size_of(dtype)};
}

Dims View::memory_order() const {
  const auto pitch = [&](int64_t dim) {
    const bool moves = strides[dim] != 0 && shape[dim] != 1;
    return moves ? std::abs(strides[dim]) : std::numeric_limits<int64_t>::max();
  };
  Dims order = Dims::range(0, rank());
  std::sort(order.begin(), order.end(),
            [&](int64_t a, int64_t b) { return pitch(a) != pitch(b) ? pitch(a) > pitch(b) : a < b; });
  return order;
}

bool View::is_dense() const {
  const std::optional<View> flat = permute(memory_order()).reshape({numel()});
  return flat && flat->strides[0] == 1;
}

bool View::same_elements(const View& other) const {
  if (storage != other.storage || dtype != other.dtype || offset != other.offset || shape != other.shape) {
    return false;
  }
  for (int dim = 0; dim < rank(); ++dim) {
    if (shape[dim] != 1 && strides[dim] != other.strides[dim]) return false;
  }
  return true;
}

View View::permute(const Dims& order) const {
  return {storage, dtype, offset, shape.pick(order), strides.pick(order)};
}

View View::transpose(int first, int second) const {
  Dims order = Dims::range(0, rank());
  std::swap(order[first], order[second]);
  return permute(order);
}

View View::expand(const Dims& target) const {
  if (shape == target) return *this;
  View result{storage, dtype, offset, target, Dims::filled(target.size(), 0)};
  const int added = target.size() - rank();
  for (int dim = 0; dim < rank(); ++dim) {
    if (added < 0 || (shape[dim] != 1 && shape[dim] != target[added + dim])) {
      fail("shape {} cannot be broadcast to {}", to_string(shape), to_string(target));
    }
    if (shape[dim] != 1) result.strides[added + dim] = strides[dim];
  }
  return result;
}

View View::repeat(int dim, int64_t size) const {
  View result = *this;
  result.shape.insert(dim, size);
  result.strides.insert(dim, 0);
  return result;
}

View View::select(int dim, int64_t index) const {
  View result = *this;
  result.offset += index * strides[dim];
  result.shape.erase(dim);
  result.strides.erase(dim);
  return result;
}

View View::slice(int dim, int64_t first, int64_t count, int64_t step) const {
  View result = *this;
  result.offset += first * strides[dim];
  result.shape[dim] = count;
  result.strides[dim] *= step;
  return result;
}

View View::flip(int dim) const { return slice(dim, shape[dim] - 1, shape[dim], -1); }

View View::split(int dim, int64_t outer) const {
  View result = repeat(dim, outer);
  result.shape[dim + 1] = shape[dim] / outer;
  result.strides[dim] = result.shape[dim + 1] * strides[dim];
  return result;
}

View View::part(int number) const {
  View result{storage, real_type(dtype), 2 * offset + number, shape, strides};
  for (int64_t& stride : result.strides) stride *= 2;
  return result;
}

View View::parts() const {
  View result = part(0).repeat(rank(), 2);
  result.strides[rank()] = 1;
  return result;
}

std::optional<View> View::reshape(const Dims& target) const {
  invariant(target.product() == numel(), "a reshape keeps the number of elements");
  View result{storage, dtype, offset, target, contiguous_strides(target)};
  if (numel() <= 1) return result;

  // Deal the target's dimensions, innermost first, out of runs of evenly spaced elements.
  int next = rank() - 1;
  int64_t run_size = 1;
  int64_t run_stride = 0;
  for (int dim = target.size() - 1; dim >= 0; --dim) {
    while (run_size % target[dim] != 0) {
      while (shape[next] == 1) --next;
      if (run_size == 1) run_stride = strides[next];
      if (strides[next] != run_size * run_stride) return std::nullopt;
      run_size *= shape[next--];
    }
    result.strides[dim] = run_stride;
    run_size /= target[dim];
    run_stride *= target[dim];
  }
  return result;
}

}  // namespace pumice::graph
