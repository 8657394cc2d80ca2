#include "base/check.h"
#include "capi/call.h"
#include "ops/indexing/slices.h"
#include "ops/reductions/sort.h"

namespace pumice::capi {
namespace {

Results gather(const Call& call) {
  const ops::Slices source(call["input"], call.dim(call["input"]), call["indices"]);
  const View out = call.result_like(source.elements);
  ops::gather(call.stream, call.name, out, source.elements, std::span(&source.subscript, 1));
  return {out};
}

auto scattering(ops::Combine combine) {
  return [=](const Call& call) -> Results {
    const View out = call.result_like(call["input"]);
    ops::copy(call.stream, out, call["input"]);
    const ops::Slices target(out, call.dim(out), call["indices"]);
    checked_shape(target.elements.shape);
    ops::scatter(call.stream, call.name, target.elements, call["values"], std::span(&target.subscript, 1),
                 combine);
    return {out};
  };
}

Results sort(const Call& call) {
  const View& input = call["input"];
  const int dim = call.dim(input);
  Dims shape = input.shape;
  shape[dim] = std::min(shape[dim], call.integer("count", shape[dim]));
  const View values = call.result(input.dtype, shape);
  const View indices = call.result(DType::I64, shape);
  ops::sort(call.stream, values, indices, input, dim, call.integer("descending", 0) != 0);
  return {values, indices};
}

Results search_sorted(const Call& call) {
  const View out = call.result(DType::I64, call["values"].shape);
  ops::search_sorted(call.stream, out, call["sorted"], call["values"], call.integer("right", 0) != 0);
  return {out};
}

}  // namespace

Operations indexing_operations() {
  using enum Types;
  return {
      {"gather(input, indices; dim)", Any, gather},
      {"scatter(input, indices, values; dim)", Any, scattering(ops::Combine::Replace)},
      {"scatter_add(input, indices, values; dim)", Numbers, scattering(ops::Combine::Add)},
      {"sort(input; dim, descending, count)", Any, sort},
      {"searchsorted(sorted, values; right)", Numbers, search_sorted},
  };
}

}  // namespace pumice::capi
