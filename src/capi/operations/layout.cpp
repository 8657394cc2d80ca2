// Operations that make tensors, or that only move elements.

#include "base/check.h"
#include "capi/call.h"
#include "ops/indexing/concatenation.h"
#include "ops/random/random.h"

namespace pumice::capi {
namespace {

Results reshape(const Call& call) {
  const View& input = call["input"];
  const Dims shape = call.shape();
  require(shape.product() == input.numel(), "shape {} cannot become {}", to_string(input.shape),
          to_string(shape));
  if (const std::optional<View> view = input.reshape(shape)) return {*view};
  const View packed = call.result_like(input);
  ops::copy(call.stream, packed, input);
  return {View::contiguous(packed.storage, input.dtype, shape)};
}

Results permute(const Call& call) {
  const View& input = call["input"];
  const Dims order = call.integers("order").value_or(Dims());
  require(std::ranges::is_permutation(order, Dims::range(0, input.rank())),
          "{} is not an order of {} dimensions", to_string(order), input.rank());
  return {input.permute(order)};
}

Results slice(const Call& call) {
  const View& input = call["input"];
  const int dim = call.dim(input);
  const int64_t size = input.shape[dim];
  const int64_t start = call.integer("start", 0);
  const int64_t count = call.integer("count");
  const int64_t step = call.integer("step", 1);
  const bool fits = start >= 0 && start < size && count >= 1 && step != 0 &&
                    count - 1 <= (step > 0 ? size - 1 - start : start) / std::abs(step);
  require(fits, "{} elements from {}, in steps of {}, do not fit in {}", count, start, step, size);
  return {input.slice(dim, start, count, count > 1 ? step : 1)};
}

Results concatenate(const Call& call) {
  const Results parts = call.all_operands();
  const int dim = call.dim(parts.front());
  const View out = call.result(parts.front().dtype, ops::joined_shape(parts, dim));
  for (const View& part : parts) {
    require(part.dtype == out.dtype, "expected one dtype, but got {} and {}", name_of(out.dtype),
            name_of(part.dtype));
  }
  ops::concatenate(call.stream, out, parts, dim);
  return {out};
}

Results cast(const Call& call) {
  const View out = call.result(dtype_from(call.integer("dtype")), call["input"].shape);
  ops::copy(call.stream, out, call["input"]);
  return {out};
}

/// An operation that has `write` fill a tensor of the options "shape" and "dtype".
auto making(void (*write)(const Call&, const View&)) {
  return [write](const Call& call) -> Results {
    const View out = call.result(dtype_from(call.integer("dtype", PUMICE_FLOAT32)), call.shape());
    write(call, out);
    return {out};
  };
}

Scalar scalar_for(const View& out, const Call& call, std::string_view option, int64_t usual) {
  return is_float(out.dtype) ? Scalar(call.number(option, usual)) : Scalar(call.integer(option, usual));
}

ops::Draw draw_of(const Call& call) { return {static_cast<uint64_t>(call.integer("seed", 0)), 0}; }

Results dropout(const Call& call) {
  const View out = call.result_like(call["input"]);
  const View kept = call.result(DType::Bool, out.shape);
  ops::dropout(call.stream, out, kept, call["input"], call.number("probability"), draw_of(call));
  return {out, kept};
}

}  // namespace

Operations layout_operations() {
  using enum Types;
  return {
      {"reshape(input; shape)", Any, reshape},
      {"permute(input; order)", Any, permute},
      {"expand(input; shape)", Any,
       [](const Call& call) -> Results { return {call["input"].expand(call.shape())}; }},
      {"slice(input; dim, start, count, step)", Any, slice},
      {"concatenate(...; dim)", Any, concatenate},
      {"cast(input; dtype)", Any, cast},
      {"full(; shape, dtype, value)", Any, making([](const Call& call, const View& out) {
         ops::fill(call.stream, out, scalar_for(out, call, "value", 0));
       })},
      {"arange(; shape, dtype, start, step)", Any, making([](const Call& call, const View& out) {
         ops::arange(call.stream, out, scalar_for(out, call, "start", 0), scalar_for(out, call, "step", 1));
       })},
      {"uniform(; shape, dtype, seed)", Floats, making([](const Call& call, const View& out) {
         ops::uniform(call.stream, out, 0, 1, draw_of(call));
       })},
      {"normal(; shape, dtype, seed)", Floats,
       making([](const Call& call, const View& out) { ops::normal(call.stream, out, 0, 1, draw_of(call)); })},
      {"dropout(input; probability, seed)", Floats, dropout},
  };
}

}  // namespace pumice::capi
