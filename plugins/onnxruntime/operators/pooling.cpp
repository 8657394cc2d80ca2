#include "ops/windows/pooling.h"

#include "operators/sliding.h"
#include "operators/table.h"

namespace pumice::onnx {
namespace {

/// A pooling's window, and how many places it takes in the node's input.
struct Pool {
  explicit Pool(const Call& call)
      : window(SlidingWindow::over(call.node, checked_shape(Dims(call.node.get<Integers>("kernel_shape"))),
                                   call.shape(0))),
        shape(call.shape(0)) {
    for (int axis = 0; axis < window.taps.size(); ++axis) {
      const int64_t stride = window.sliding.stride[axis];
      const int64_t end = window.sliding.padding[axis] + shape[2 + axis];
      const int64_t padded = end + window.end_padding[axis];
      const int64_t room = padded - window.extent(axis);
      require(window.taps[axis] > 0 && room > -stride,
              "a window that spans {} does not fit a padded input of {}", window.extent(axis), padded);
      int64_t steps = call.node.flag("ceil_mode") ? ceil_div(room, stride) : room / stride;
      // Rounding up adds no window that would start past the input.
      if (call.node.flag("ceil_mode") && steps * stride >= end) --steps;
      shape[2 + axis] = steps + 1;
    }
  }

  SlidingWindow window;
  Dims shape;
};

View average_pool(const Call& call) {
  const auto [window, shape] = Pool(call);
  View out = call.result(shape);
  ops::average_pool(call.stream,
                    {.rank = window.taps.size(),
                     .window = window.taps,
                     .stride = window.sliding.stride,
                     .padding = window.sliding.padding,
                     .counts_padding = call.node.flag("count_include_pad"),
                     .end_padding = window.end_padding,
                     .dilation = window.sliding.dilation},
                    out, call[0]);
  return out;
}

View lp_pool(const Call& call) {
  const auto [window, shape] = Pool(call);
  View out = call.result(shape);
  ops::norm_pool(call.stream, window.taps, window.sliding, static_cast<double>(call.node.integer("p")), out,
                 call[0]);
  return out;
}

Results max_pool(const Call& call) {
  const View x = call[0];
  const Pool pool(call);
  const View out = call.result(pool.shape);
  const View in_plane = ops::empty(call.stream, DType::I64, pool.shape);
  ops::max_pool(call.stream, pool.window.taps, pool.window.sliding, out, in_plane, x);
  if (!call.node.has_output(1)) return out;
  View plane_starts = View::positions(x.shape);
  for (int dim = 2; dim < x.rank(); ++dim) plane_starts = plane_starts.slice(dim, 0, 1);
  const auto position = [&](Expression& at) {
    const Value start = at.read(plane_starts);
    Value index = at.read(in_plane);
    if (!call.node.flag("storage_order")) return start + index;
    Value column_major = 0;
    for (int dim = x.rank() - 1; dim >= 2; --dim) {
      const Value size = at.extent(x.shape[dim]);
      const Value outer = column_major * size;
      column_major = outer + index % size;
      index = index / size;
    }
    return start + column_major;
  };
  return {out, call.map(pool.shape, position, 1)};
}

/// Indices count through the whole result, even one whose shape is given, as on the CPU provider.
View max_unpool(const Call& call) {
  const View x = call[0];
  const Dims taps = checked_shape(Dims(call.node.get<Integers>("kernel_shape")));
  const int rank = taps.size();
  require(x.rank() == 2 + rank, "a window of shape {} does not fit an input of shape {}", to_string(taps),
          to_string(x.shape));
  ops::require_shape(call.node.type, "the indices", call[1], x.shape);
  const Dims strides = per_axis(call.node, "strides", rank, 1);
  const Dims pads = per_axis(call.node, "pads", 2 * rank, 0);
  Dims shape = x.shape;
  for (int axis = 0; axis < rank; ++axis)
    shape[2 + axis] = (x.shape[2 + axis] - 1) * strides[axis] + taps[axis] - pads[axis] - pads[rank + axis];
  View out = call.result(call.has(2) ? Dims(call.integers(2)) : shape);
  require(out.numel() > 0 || x.numel() == 0, "an empty tensor has nothing to update");
  ops::fill(call.stream, out, 0);
  const ops::Slices places(call.reshape(out, {out.numel()}), 0, call[1]);
  ops::scatter(call.stream, call.node.type, places.elements, x, {&places.subscript, 1}, ops::Combine::Race);
  return out;
}

void check_lp_pool(const Node& node) {
  check_sliding(node);
  require<Unsupported>(node.version >= 2, "it is from opset 1");
}

View local_response_norm(const Call& call) {
  const Node& node = call.node;
  const View x = call.of_rank_at_least(2);
  const int64_t size = node.integer("size");
  View out = call.result(x.shape);
  ops::local_response_norm(
      call.stream,
      {1, size, node.real("bias"), node.real("alpha") / static_cast<double>(size), node.real("beta")}, out,
      x);
  return out;
}

}  // namespace

Table pooling_operators() {
  return {
      {"AveragePool", {.run = average_pool, .check = check_sliding, .pattern = Pattern::Gathering}},
      {"LpPool", {lp_pool, check_lp_pool}},
      {"LRN", {local_response_norm}},
      {"MaxPool", {max_pool, check_sliding}},
      {"MaxUnpool", {max_unpool}},
  };
}

}  // namespace pumice::onnx
