#include "ops/windows/pooling.h"

#include "operators/sliding.h"
#include "operators/table.h"
#include "ops/elementwise/formulas.h"
#include "ops/reductions/reduction.h"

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
      padded.push_back(end + window.end_padding[axis]);
      const int64_t room = padded.back() - window.extent(axis);
      require(window.taps[axis] > 0 && room > -stride,
              "a window that spans {} does not fit a padded input of {}", window.extent(axis), padded.back());
      int64_t steps = call.node.flag("ceil_mode") ? ceil_div(room, stride) : room / stride;
      // Rounding up adds no window that would start past the input.
      if (call.node.flag("ceil_mode") && steps * stride >= end) --steps;
      shape[2 + axis] = steps + 1;
    }
  }

  ops::SlidingView windows_in(const View& x) const { return {x, window.sliding, shape.from(2), window.taps}; }

  SlidingWindow window;
  Dims shape;
  Dims padded;
};

/// Sets each element of `out` to `finish` of the sum of `term` over its window. Padding reads as zero.
void sum_windows(const Call& call, const View& out, const ops::SlidingView& windows,
                 const std::function<Value(Value)>& term,
                 const std::function<Value(Expression&, Value)>& finish) {
  const View each = padded_to_rank(out, windows.shape().size());
  ops::reduce(call.stream, {call.node.type,
                            each.expand(windows.shape()),
                            Dims::range(out.rank(), each.rank()),
                            {graph::Reducer::Sum},
                            [&](Expression& at) { at.yield(term(windows.read(at))); },
                            [&](Expression& at) { at.write(each, finish(at, at.given(0, out.dtype))); }});
}

/// How many taps of the current window lie in the input, or with `counts_padding`, in the padded input.
Value taps_counted(Expression& at, const Pool& pool, const Dims& input, bool counts_padding) {
  const ops::Sliding& sliding = pool.window.sliding;
  Value count = 1;
  for (int axis = 0; axis < sliding.rank(); ++axis) {
    const int64_t dilation = sliding.dilation[axis];
    const Value start =
        at.coordinate(2 + axis) * sliding.stride[axis] - (counts_padding ? 0 : sliding.padding[axis]);
    const auto taps_before = [&](Value limit) {
      return ops::clamp((limit - start + (dilation - 1)) / dilation, 0, pool.window.taps[axis]);
    };
    const Value end = taps_before(at.extent(counts_padding ? pool.padded[axis] : input[2 + axis]));
    count = count * (end - taps_before(0));
  }
  return count;
}

View average_pool(const Call& call) {
  const Pool pool(call);
  View out = call.result(pool.shape);
  sum_windows(call, out, pool.windows_in(call[0]), std::identity(), [&](Expression& at, Value sum) {
    return sum / taps_counted(at, pool, call.shape(0), call.node.flag("count_include_pad"));
  });
  return out;
}

View lp_pool(const Call& call) {
  const Pool pool(call);
  const auto order = static_cast<double>(call.node.integer("p"));
  View out = call.result(pool.shape);
  sum_windows(
      call, out, pool.windows_in(call[0]), [&](Value x) { return pow(abs(x), order); },
      [&](Expression& /*at*/, Value sum) { return pow(sum, 1 / order); });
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
    return start + at.read(in_plane);
  };
  return {out, call.map(pool.shape, position, 1)};
}

void check_max_pool(const Node& node) {
  check_sliding(node);
  require<Unsupported>(!node.has_output(1) || !node.flag("storage_order"), "its indices are column-major");
}

void check_lp_pool(const Node& node) {
  check_sliding(node);
  require<Unsupported>(node.version >= 2, "it is from opset 1");
}

View local_response_norm(const Call& call) {
  const Node& node = call.node;
  const View x = call.of_rank_at_least(2);
  const int last = x.rank() - 1;
  const int64_t size = node.integer("size");
  require(size > 0, "expected a positive size, but got {}", size);
  const View channels = x.transpose(1, last);
  const ops::SlidingView windows(channels, {{1}, {(size - 1) / 2}, {1}}, {x.shape[1]}, {size});
  View out = call.result(x.shape);
  sum_windows(call, out.transpose(1, last), windows, ops::square, [&](Expression& at, Value sum) {
    const Value base = node.real("bias") + node.real("alpha") / static_cast<double>(size) * sum;
    return at.read(channels.repeat(x.rank(), 1)) / pow(base, node.real("beta"));
  });
  return out;
}

}  // namespace

Table pooling_operators() {
  return {
      {"AveragePool", {.run = average_pool, .check = check_sliding, .pattern = Pattern::Gathering}},
      {"LpPool", {lp_pool, check_lp_pool}},
      {"LRN", {local_response_norm}},
      {"MaxPool", {max_pool, check_max_pool}},
  };
}

}  // namespace pumice::onnx
