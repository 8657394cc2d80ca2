#include "ops/windows/sliding.h"

#include "base/check.h"

namespace pumice::ops {

void Sliding::check(std::string_view name, int rank) const {
  const auto check_field = [&](std::string_view field, const Dims& values, int64_t least) {
    if (values.size() != rank || std::ranges::any_of(values, [&](int64_t value) { return value < least; })) {
      fail("{}: expected {} to be {} values of at least {}, but got {}", name, field, rank, least,
           to_string(values));
    }
  };
  check_field("stride", stride, 1);
  check_field("padding", padding, 0);
  check_field("dilation", dilation, 1);
}

View slide(View source, const Sliding& sliding, const Dims& positions, const Dims& taps) {
  const int first = source.rank() - sliding.rank();
  for (int axis = 0; axis < sliding.rank(); ++axis) {
    source.shape.push_back(taps[axis]);
    source.strides.push_back(source.strides[first + axis] * sliding.dilation[axis]);
    source = source.slice(first + axis, -sliding.padding[axis], positions[axis], sliding.stride[axis]);
  }
  return source;
}

SlidingView::SlidingView(const View& source, const Sliding& sliding, const Dims& positions, const Dims& taps)
    : elements_(slide(source, sliding, positions, taps)), span_(source.span()) {
  for (int axis = 0; axis < sliding.rank(); ++axis) {
    const int dim = source.rank() - sliding.rank() + axis;
    const int64_t lowest = -sliding.padding[axis];
    const int64_t highest =
        lowest + (positions[axis] - 1) * sliding.stride[axis] + (taps[axis] - 1) * sliding.dilation[axis];
    if (lowest < 0 || highest >= source.shape[dim]) {
      bounds_.push_back(
          {slide(View::coordinates(source.shape, dim), sliding, positions, taps), source.shape[dim]});
    }
  }
}

std::optional<Value> SlidingView::inside(Expression& at) const {
  std::optional<Value> inside;
  for (const Bound& bound : bounds_) {
    inside = also(inside, within(at.read(bound.coordinate), at.extent(bound.size)));
  }
  return inside;
}

}  // namespace pumice::ops
