#include "graph/correspondence.h"

#include <cstdlib>

namespace pumice::graph {
namespace {

/// The coordinates of the element that lies `distance` past the first of `dense`.
Dims coordinates_in(const View& dense, int64_t distance) {
  Dims coordinates = Dims::filled(dense.rank(), 0);
  for (int dim = 0; dim < dense.rank(); ++dim) {
    if (dense.shape[dim] > 1) coordinates[dim] = distance / dense.strides[dim] % dense.shape[dim];
  }
  return coordinates;
}

int64_t dot(const Dims& a, const Dims& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), int64_t{0});
}

}  // namespace

void refine(Port& port, size_t access, const View& dense) {
  const View& view = port.accesses[access].view;
  // The rest of the capacity is for the kernel's own dimensions.
  for (int dim = 0; dim < view.rank() && view.rank() < Dims::kCapacity - 2; ++dim) {
    const int64_t step = std::abs(view.strides[dim]);
    const int64_t extent = step * view.shape[dim];
    int64_t coarsest = 0;
    for (const int64_t stride : dense.strides) {
      if (step < stride && stride < extent && stride % step == 0 && extent % stride == 0) {
        coarsest = std::max(coarsest, stride);
      }
    }
    if (coarsest != 0) port.split(dim, extent / coarsest);
  }
}

std::optional<View> corresponding(const View& part, const View& dense, const View& other) {
  Dims last = coordinates_in(dense, part.offset - dense.offset);
  View result{other.storage, other.dtype, other.offset + dot(last, other.strides), part.shape, {}};
  for (int dim = 0; dim < part.rank(); ++dim) {
    const int64_t stride = part.shape[dim] > 1 ? part.strides[dim] : 0;
    if (stride < 0) return std::nullopt;
    const Dims step = coordinates_in(dense, stride);
    for (int own = 0; own < dense.rank(); ++own) last[own] += (part.shape[dim] - 1) * step[own];
    result.strides.push_back(dot(step, other.strides));
  }
  // A coordinate that carried into the next would leave no even steps.
  if (!std::ranges::equal(last, dense.shape, std::less())) return std::nullopt;
  return result;
}

std::optional<Port> restrict_to(Port port, const View& dense, const View& part) {
  port.shape = part.shape;
  port.axis_ranks = {part.rank()};
  for (Access& access : port.accesses) {
    std::optional<View> view = corresponding(part, dense, access.view);
    if (!view) return std::nullopt;
    access.view = std::move(*view);
  }
  return port;
}

}  // namespace pumice::graph
