// Convolution and pooling, on tensors of (batch, channel, ...).

#include "base/check.h"
#include "capi/call.h"
#include "ops/windows/convolution.h"
#include "ops/windows/pooling.h"

namespace pumice::capi {
namespace {

int sliding_rank(const Dims& shape) {
  require(shape.size() >= 3 && shape.size() <= 5, "expected 3 to 5 dimensions, but got shape {}",
          to_string(shape));
  return shape.size() - 2;
}

ops::Convolution convolution_of(const Call& call, const View& any) {
  const int rank = sliding_rank(any.shape);
  return {{call.integers("stride", rank, 1), call.integers("padding", rank, 0),
           call.integers("dilation", rank, 1)},
          call.integers("groups", 1, 1)[0]};
}

Results convolution(const Call& call) {
  const View& input = call["input"];
  const ops::Convolution geometry = convolution_of(call, input);
  const View out = call.result(input.dtype, geometry.output_shape(input.shape, call["weight"].shape));
  ops::convolution(call.stream, geometry, out, input, call["weight"], call.optional("bias"));
  return {out};
}

Results convolution_input_gradient(const Call& call) {
  const View out = call.result(call["gradient"].dtype, call.shape());
  ops::convolution_input_gradient(call.stream, convolution_of(call, out), out, call["gradient"],
                                  call["weight"], call.optional("bias"));
  return {out};
}

Results convolution_weight_gradient(const Call& call) {
  const View out = call.result(call["gradient"].dtype, call.shape());
  ops::convolution_weight_gradient(call.stream, convolution_of(call, out), out, call["gradient"],
                                   call["input"]);
  return {out};
}

struct Pool {
  Dims window;
  ops::Sliding sliding;
  Dims output_shape;

  Pool(const Call& call, const Dims& input) : window(call.integers("window", sliding_rank(input), 0)) {
    const int rank = window.size();
    sliding = {call.integers("stride") ? call.integers("stride", rank, 1) : window,
               call.integers("padding", rank, 0), call.integers("dilation", rank, 1)};
    for (int axis = 0; axis < rank; ++axis) {
      require(window[axis] >= std::max<int64_t>(2 * sliding.padding[axis], 1),
              "expected a window from 1, and twice the padding or more, but got {}", to_string(window));
    }
    // Pooling slides as a convolution of each channel by itself does.
    output_shape = ops::Convolution{sliding, input[1]}.output_shape(input, Dims{input[1], 1} + window);
  }

  ops::AveragePool average(const Call& call) const {
    const int64_t divisor = call.integers("divisor", 1, 0)[0];
    return {window.size(),
            window,
            sliding.stride,
            sliding.padding,
            call.integer("counts_padding", 1) != 0,
            divisor != 0 ? std::optional(divisor) : std::nullopt};
  }
};

Results max_pool(const Call& call) {
  const Pool pool(call, call["input"].shape);
  const View out = call.result(call["input"].dtype, pool.output_shape);
  const View indices = call.result(DType::I64, pool.output_shape);
  ops::max_pool(call.stream, pool.window, pool.sliding, out, indices, call["input"]);
  return {out, indices};
}

Results average_pool(const Call& call) {
  const Pool pool(call, call["input"].shape);
  const View out = call.result(call["input"].dtype, pool.output_shape);
  ops::average_pool(call.stream, pool.average(call), out, call["input"]);
  return {out};
}

/// The result has the option "shape", whose batch and channels are those of `from`.
View resized(const Call& call, const View& from) {
  const View out = call.result(from.dtype, call.shape());
  require(
      sliding_rank(out.shape) == sliding_rank(from.shape) && out.shape.slice(0, 2) == from.shape.slice(0, 2),
      "shapes {} and {} differ in rank, batch or channels", to_string(from.shape), to_string(out.shape));
  return out;
}

Results adaptive_average_pool(const Call& call) {
  const View out = resized(call, call["input"]);
  ops::average_pool(call.stream, {out.rank() - 2}, out, call["input"]);
  return {out};
}

Results adaptive_average_pool_gradient(const Call& call) {
  const View out = resized(call, call["gradient"]);
  ops::average_pool_backward(call.stream, {out.rank() - 2}, out, call["gradient"]);
  return {out};
}

/// `write` takes the call, the pool and the input's gradient.
auto unpooling(void (*write)(const Call&, const Pool&, const View&)) {
  return [=](const Call& call) -> Results {
    const Pool pool(call, call.shape());
    ops::require_shape(call.name, "the gradient", call["gradient"], pool.output_shape);
    const View out = call.result(call["gradient"].dtype, call.shape());
    write(call, pool, out);
    return {out};
  };
}

}  // namespace

Operations window_operations() {
  using enum Types;
  return {
      {"convolution(input, weight, bias?; stride, padding, dilation, groups)", Numbers, convolution},
      {"convolution_input_gradient(gradient, weight, bias?; shape, stride, padding, dilation, groups)",
       Numbers, convolution_input_gradient},
      {"convolution_weight_gradient(gradient, input; shape, stride, padding, dilation, groups)", Numbers,
       convolution_weight_gradient},
      {"max_pool(input; window, stride, padding, dilation)", Numbers, max_pool},
      {"max_pool_gradient(gradient, indices; shape, window, stride, padding, dilation)", Floats,
       unpooling([](const Call& call, const Pool& pool, const View& out) {
         ops::max_pool_backward(call.stream, pool.window, pool.sliding, out, call["gradient"],
                                call["indices"]);
       })},
      {"average_pool(input; window, stride, padding, counts_padding, divisor)", Floats, average_pool},
      {"average_pool_gradient(gradient; shape, window, stride, padding, counts_padding, divisor)", Floats,
       unpooling([](const Call& call, const Pool& pool, const View& out) {
         ops::average_pool_backward(call.stream, pool.average(call), out, call["gradient"]);
       })},
      {"adaptive_average_pool(input; shape)", Floats, adaptive_average_pool},
      {"adaptive_average_pool_gradient(gradient; shape)", Floats, adaptive_average_pool_gradient},
  };
}

}  // namespace pumice::capi
