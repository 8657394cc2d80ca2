#include "ops/indexing/indexing.h"

#include "base/check.h"
#include "capi/call.h"
#include "ops/reductions/sort.h"

namespace pumice::capi {
namespace {

/// A tensor seen with the shape of the indices in place of one dimension, and the subscript that moves along
/// it.
struct Indexed {
  View view;
  ops::Subscript subscript;

  Indexed(const Call& call, const View& whole) : subscript{call["indices"]} {
    const int dim = call.dim(whole);
    subscript.size = whole.shape[dim];
    subscript.stride = whole.strides[dim];
    view = whole.select(dim, 0);
    for (int added = 0; added < call["indices"].rank(); ++added)
      view = view.repeat(dim + added, call["indices"].shape[added]);
    View& indices = subscript.indices;
    for (int later = dim + 1; later < whole.rank(); ++later) indices = indices.repeat(indices.rank(), 1);
  }
};

Results gather(const Call& call) {
  const Indexed source(call, call["input"]);
  const View out = call.result_like(source.view);
  ops::gather(call.stream, call.name, out, source.view, std::span(&source.subscript, 1));
  return {out};
}

auto scattering(ops::Combine combine) {
  return [=](const Call& call) -> Results {
    const View out = call.result_like(call["input"]);
    ops::copy(call.stream, out, call["input"]);
    const Indexed target(call, out);
    checked_shape(target.view.shape);
    ops::scatter(call.stream, call.name, target.view, call["values"], std::span(&target.subscript, 1),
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
