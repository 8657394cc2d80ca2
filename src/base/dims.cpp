#include "base/dims.h"

#include <fmt/ranges.h>

#include "base/check.h"

namespace pumice {

Dims Dims::filled(int count, int64_t value) {
  Dims result;
  while (result.size() < count) result.push_back(value);
  return result;
}

Dims Dims::range(int first, int last) {
  Dims result;
  for (int value = first; value < last; ++value) result.push_back(value);
  return result;
}

void Dims::insert(int position, int64_t value) {
  push_back(value);
  std::rotate(begin() + position, end() - 1, end());
}

void Dims::erase(int position) {
  std::copy(begin() + position + 1, end(), begin() + position);
  --size_;
}

Dims Dims::pick(const Dims& positions) const {
  Dims result;
  for (const int64_t position : positions) result.push_back((*this)[position]);
  return result;
}

void Dims::overflow() { fail<Unsupported>("it needs more than {} dimensions", kCapacity); }

std::string to_string(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

Dims contiguous_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int dim = shape.size() - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(shape[dim], 1);
  }
  return strides;
}

Dims broadcast(const Dims& first, const Dims& second) {
  const int rank = std::max(first.size(), second.size());
  Dims shape = Dims::filled(rank - first.size(), 1) + first;
  for (int dim = rank - second.size(); const int64_t size : second) {
    int64_t& common = shape[dim++];
    if (common == 1) common = size;
    if (size != 1 && size != common) {
      fail("shapes {} and {} do not broadcast, because {} is not {}", to_string(first), to_string(second),
           common, size);
    }
  }
  return shape;
}

Dims inverse_permutation(const Dims& order) {
  Dims inverse = order;
  for (int position = 0; position < order.size(); ++position) inverse[order[position]] = position;
  return inverse;
}

}  // namespace pumice
