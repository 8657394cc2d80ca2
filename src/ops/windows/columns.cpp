#include "ops/windows/columns.h"

#include "base/check.h"

namespace pumice::ops {

void overlap_windows(Stream& stream, std::string_view name, const Sliding& sliding, const View& out,
                     const View& windows) {
  fill(stream, out, 0);
  const int first = out.rank() - sliding.rank();
  const Dims taps = windows.shape.from(out.rank());
  // One tap of all the windows lands on distinct elements.
  for (int64_t number = 0; number < taps.product(); ++number) {
    View plane = windows;
    View target = out;
    int64_t rest = number;
    for (int axis = sliding.rank() - 1; axis >= 0; rest /= taps[axis--]) {
      const int dim = first + axis;
      const int64_t tap = rest % taps[axis];
      const int64_t stride = sliding.stride[axis];
      const int64_t start = tap * sliding.dilation[axis] - sliding.padding[axis];
      const auto positions_before = [&](int64_t limit) {
        return std::min(ceil_div(std::max<int64_t>(limit - start, 0), stride), windows.shape[dim]);
      };
      const int64_t skipped = positions_before(0);
      const int64_t count = positions_before(out.shape[dim]) - skipped;
      plane = plane.select(out.rank() + axis, tap).slice(dim, skipped, count);
      target = target.slice(dim, start + skipped * stride, count, stride);
    }
    map(stream, name, target, [&](Expression& at) {
      const Value sum = at.read(target);
      return sum + at.read(plane);
    });
  }
}

View windows_of_columns(View columns, const Dims& sizes, const Dims& taps, const Sliding& sliding,
                        const Dims& end_padding) {
  const int rank = sizes.size();
  sliding.check("col2im", rank);
  Dims positions;
  for (int axis = 0; axis < std::min(rank, taps.size()); ++axis) {
    const int64_t room =
        sliding.padding[axis] + sizes[axis] + end_padding[axis] - sliding.dilation[axis] * (taps[axis] - 1);
    positions.push_back(room > 0 && taps[axis] > 0 && sizes[axis] >= 0 ? ceil_div(room, sliding.stride[axis])
                                                                       : 0);
  }
  const int first = columns.rank() - 2;
  if (first < 0 || taps.size() != rank || positions.contains(0) ||
      columns.shape[first] % taps.product() != 0 || columns.shape.back() != positions.product()) {
    fail("columns of shape {} are not the {} windows of shape {} in an image of {}", to_string(columns.shape),
         to_string(positions), to_string(taps), to_string(sizes));
  }
  const Dims shape =
      columns.shape.slice(0, first) + Dims{columns.shape[first] / taps.product()} + positions + taps;
  Dims strides = columns.strides.slice(0, first) + Dims{columns.strides[first] * taps.product()};
  for (const int64_t stride : contiguous_strides(positions))
    strides.push_back(stride * columns.strides.back());
  for (const int64_t stride : contiguous_strides(taps)) strides.push_back(stride * columns.strides[first]);
  return {std::move(columns.storage), columns.dtype, columns.offset, shape, strides};
}

}  // namespace pumice::ops
