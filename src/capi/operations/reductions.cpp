// Reductions keep the dimensions that they reduce, with size 1.

#include <set>

#include "base/check.h"
#include "capi/call.h"
#include "ops/reductions/reduction.h"
#include "ops/reductions/scan.h"
#include "ops/reductions/softmax.h"

namespace pumice::capi {
namespace {

using graph::Reducer;

/// The option "dims", which is all of them by default.
Dims dims_of(const Call& call) {
  const int rank = call["input"].rank();
  std::set<int> named;
  for (const int64_t dim : call.integers("dims").value_or(Dims::range(0, rank)))
    require(named.insert(Call::wrap(dim, rank)).second, "dimension {} is named twice", dim);
  return Dims(std::vector<int64_t>(named.begin(), named.end()));
}

/// `write` takes the call, the output, the input and the dimensions.
auto reducing(auto write, std::optional<DType> dtype = {}) {
  return [=](const Call& call) -> Results {
    const View& input = call["input"];
    const View out = call.result(dtype.value_or(input.dtype), ops::reduced_shape(input.shape, dims_of(call)));
    write(call, out, input, dims_of(call));
    return {out};
  };
}

auto by(void (*reduce)(ops::Stream&, const View&, const View&, const Dims&)) {
  return [=](const Call& call, const auto&... arguments) { reduce(call.stream, arguments...); };
}

auto by(Reducer reducer) {
  return [=](const Call& call, const auto&... arguments) {
    ops::fold(call.stream, call.name, reducer, arguments...);
  };
}

auto finding(Reducer reducer) {
  const auto find = [=](const Call& call, const auto&... arguments) {
    ops::find_extreme(call.stream, call.name, reducer, std::nullopt, arguments...);
  };
  return reducing(find, DType::I64);
}

auto scanning(Reducer reducer) {
  return [=](const Call& call) -> Results {
    const View out = call.result_like(call["input"]);
    ops::scan(call.stream, call.name, reducer, out, call["input"], call.dim(out));
    return {out};
  };
}

auto softmax(ops::Softmax form) {
  return [=](const Call& call) -> Results {
    const View out = call.result_like(call["input"]);
    ops::softmax(call.stream, form, out, call["input"], call.dim(out));
    return {out};
  };
}

auto softmax_gradient(ops::Softmax form) {
  return [=](const Call& call) -> Results {
    const View out = call.result_like(call["output"]);
    ops::softmax_backward(call.stream, form, out, call["gradient"], call["output"], call.dim(out));
    return {out};
  };
}

}  // namespace

Operations reduction_operations() {
  using enum Types;
  const auto norm = [](const Call& call, const auto&... arguments) {
    ops::vector_norm(call.stream, arguments..., call.number("order", 2));
  };
  const auto variance = [](const Call& call, const View& out, const View& input, const Dims& dims) {
    ops::variance(call.stream, out, std::nullopt, input, dims, {call.number("correction", 1)});
  };
  return {
      {"sum(input; dims)", Numbers, reducing(by(Reducer::Sum))},
      {"prod(input; dims)", Numbers, reducing(by(Reducer::Product))},
      {"amax(input; dims)", Any, reducing(by(Reducer::Max))},
      {"amin(input; dims)", Any, reducing(by(Reducer::Min))},
      {"mean(input; dims)", Floats, reducing(by(ops::mean))},
      {"any(input; dims)", Any, reducing(by(ops::any), DType::Bool)},
      {"all(input; dims)", Any, reducing(by(ops::all), DType::Bool)},
      {"norm(input; dims, order)", Floats, reducing(norm)},
      {"var(input; dims, correction)", Floats, reducing(variance)},
      {"argmax(input; dims)", Any, finding(Reducer::ArgMax)},
      {"argmin(input; dims)", Any, finding(Reducer::ArgMin)},
      {"cumsum(input; dim)", Numbers, scanning(Reducer::Sum)},
      {"cumprod(input; dim)", Numbers, scanning(Reducer::Product)},
      {"softmax(input; dim)", Floats, softmax(ops::Softmax::Plain)},
      {"softmax_gradient(gradient, output; dim)", Floats, softmax_gradient(ops::Softmax::Plain)},
      {"log_softmax(input; dim)", Floats, softmax(ops::Softmax::Log)},
      {"log_softmax_gradient(gradient, output; dim)", Floats, softmax_gradient(ops::Softmax::Log)},
  };
}

}  // namespace pumice::capi
