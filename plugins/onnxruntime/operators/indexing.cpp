#include "ops/indexing/indexing.h"

#include "operators/table.h"
#include "ops/elementwise/formulas.h"
#include "ops/reductions/distinct.h"
#include "ops/reductions/sort.h"

namespace pumice::onnx {
namespace {

/// A view and its subscripts, which together have the shape of what is gathered or scattered.
struct Indexed {
  View base;
  std::vector<ops::Subscript> subscripts;
};

ops::Subscript subscript_of(const View& data, int dim, const View& indices) {
  return {indices, data.shape[dim], data.strides[dim], /*counts_from_the_end=*/true};
}

/// Whole slices along the axis, as Gather takes them.
Indexed by_slices(const Node& node, const View& data, const View& indices) {
  ops::Slices slices(data, dim_of(node.integer("axis"), data.rank()), indices);
  slices.subscript.counts_from_the_end = true;
  return {slices.elements, {slices.subscript}};
}

/// An element for each index, which replaces one of its own coordinates.
Indexed by_elements(const Node& node, const View& data, const View& indices) {
  const int axis = dim_of(node.integer("axis"), data.rank());
  for (int dim = 0; dim < data.rank(); ++dim) {
    if (indices.rank() != data.rank() || (dim != axis && indices.shape[dim] > data.shape[dim])) {
      fail("indices of shape {} do not fit data of shape {}", to_string(indices.shape),
           to_string(data.shape));
    }
  }
  View base = data;
  base.shape = indices.shape;
  base.strides[axis] = 0;
  return {base, {subscript_of(data, axis, indices)}};
}

/// A slice for each row of the indices, which holds its leading coordinates.
Indexed by_tuples(const Node& node, const View& data, const View& indices) {
  const int64_t batch_dims = node.find<int64_t>("batch_dims").value_or(0);
  const int last = indices.rank() - 1;
  const int first = static_cast<int>(batch_dims);
  if (batch_dims < 0 || batch_dims > last || first + indices.shape[last] > data.rank() ||
      indices.shape.slice(0, first) != data.shape.slice(0, first)) {
    fail("indices of shape {} do not fit data of shape {}", to_string(indices.shape), to_string(data.shape));
  }
  const int length = static_cast<int>(indices.shape[last]);
  const Dims shape = indices.shape.slice(0, last) + data.shape.from(first + length);
  Indexed indexed{data};
  for (int index = 0; index < length; ++index) {
    indexed.base = indexed.base.select(first, 0);
    indexed.subscripts.push_back(
        subscript_of(data, first + index, padded_to_rank(indices.select(last, index), shape.size())));
  }
  indexed.base = with_ones(indexed.base, first, last - first).expand(shape);
  return indexed;
}

using Indexing = Indexed (*)(const Node&, const View& data, const View& indices);

template <Indexing kIndexing>
View gather(const Call& call) {
  const Indexed source = kIndexing(call.node, call[0], call[1]);
  require(call[0].numel() > 0 || source.base.numel() == 0, "an empty tensor has nothing to gather");
  return call.map(source.base.shape, [&](Expression& at) {
    return at.read(source.base, ops::follow(at, call.node.type, source.base, source.subscripts));
  });
}

/// One known index is a view, so a size that is picked from a shape costs nothing.
View gather_slices(const Call& call) {
  if (!is_on_host(call[1]) || call[1].rank() > 0) return gather<by_slices>(call);
  const int dim = dim_of(call.node.integer("axis"), call[0].rank());
  const int64_t size = call.shape(0)[dim];
  const int64_t index = call.number(1).as<int64_t>();
  require(index >= -size && index < size, "index {} is out of range for an axis of size {}", index, size);
  return call[0].select(dim, index < 0 ? index + size : index);
}

ops::Combine combine_of(const Node& node) {
  static const std::map<std::string, ops::Combine> combines{{"none", ops::Combine::Race},
                                                            {"add", ops::Combine::Add},
                                                            {"mul", ops::Combine::Multiply},
                                                            {"max", ops::Combine::Max},
                                                            {"min", ops::Combine::Min}};
  const std::string name = node.find<std::string>("reduction").value_or("none");
  require<Unsupported>(combines.contains(name), "its reduction is {}", name);
  return combines.at(name);
}

template <Indexing kIndexing>
View scatter(const Call& call) {
  View out = call.result(call.shape(0));
  call.copy(out, call[0]);
  const Indexed target = kIndexing(call.node, out, call[1]);
  ops::require_shape(call.node.type, "the updates", call[2], target.base.shape);
  require(out.numel() > 0 || target.base.numel() == 0, "an empty tensor has nothing to update");
  ops::scatter(call.stream, call.node.type, target.base, call[2], target.subscripts, combine_of(call.node));
  return out;
}

Results top_k(const Call& call) {
  const View x = call[0];
  const int dim = dim_of(call.node.integer("axis"), x.rank());
  Dims shape = x.shape;
  shape[dim] = call.has(1) ? call.number(1).as<int64_t>() : call.node.integer("k");
  require(shape[dim] >= 0 && shape[dim] <= x.shape[dim], "k is {}, but the axis has {} elements", shape[dim],
          x.shape[dim]);
  const View values = call.result(shape);
  const View indices = ops::empty(call.stream, DType::I64, shape);
  ops::sort(call.stream, values, indices, x, dim, call.node.find<int64_t>("largest") != 0);
  return {values, indices};
}

/// A scalar counts as a vector of one, as on the CPU provider.
View non_zero(const Call& call) {
  const View x = padded_to_rank(call[0], 1);
  const ops::Selection selection(call.stream, x);
  View out = call.result({x.rank(), selection.count()});
  for (int dim = 0; dim < x.rank(); ++dim)
    selection.take(out.select(0, dim), View::coordinates(x.shape, dim));
  return out;
}

/// The input and its axis. With none, that of all its elements in a row.
std::pair<View, int> along_optional_axis(const Call& call) {
  const View x = call[0];
  const auto axis = call.node.find<int64_t>("axis");
  return axis ? std::pair(x, dim_of(*axis, x.rank())) : std::pair(call.reshape(x, {x.numel()}), 0);
}

View compress(const Call& call) {
  const auto [x, dim] = along_optional_axis(call);
  const View condition = call.reshape(call[1], {call[1].numel()});
  const int64_t length = std::min(condition.shape[0], x.shape[dim]);
  const ops::Selection selection(call.stream, condition.slice(0, 0, length));
  const View chosen = ops::empty(call.stream, graph::index_type(length), {selection.count()});
  selection.take(chosen, View::positions({length}));
  return ops::Slices(x, dim, chosen).gathered(call.stream, call.node.type);
}

Results unique(const Call& call) {
  const auto [x, dim] = along_optional_axis(call);
  const View slices = x.permute(Dims{dim} + Dims::range(0, dim) + Dims::range(dim + 1, x.rank()));
  const ops::Groups groups = ops::find_distinct(
      call.stream, slices, call.node.flag("sorted") ? ops::Grouping::Sorted : ops::Grouping::AsFirstMet);
  return {ops::Slices(x, dim, groups.firsts).gathered(call.stream, call.node.type), groups.firsts,
          groups.owners, groups.counts};
}

/// Writes new steps into a cache, from each sequence's own place.
View update_cache(const Call& call) {
  const View past = call[0];
  const View update = call[1];
  const int dim = dim_of(call.node.integer("axis"), past.rank());
  Dims shape = past.shape;
  if (update.rank() == past.rank()) shape[dim] = std::min(update.shape[dim], shape[dim]);
  ops::require_shape(call.node.type, "the update", update, shape);
  require(dim > 0, "its axis is the batch's");
  if (call.has(2)) ops::require_shape(call.node.type, "the places", call[2], {shape[0]});
  Dims varying = Dims::filled(shape.size(), 1);
  varying[0] = shape[0];
  varying[dim] = shape[dim];
  const View steps = ops::empty(call.stream, DType::I64, varying);
  call.write(steps, [&](Expression& at) {
    const Value first = call.has(2) ? at.read(padded_to_rank(call[2], shape.size())) : 0;
    const Value step = first + at.coordinate(dim);
    return call.node.text("mode") == "circular" ? ops::remainder(step, at.extent(past.shape[dim])) : step;
  });
  View out = call.result(past.shape);
  call.copy(out, past);
  const ops::Subscript step{steps, out.shape[dim], out.strides[dim]};
  ops::scatter(call.stream, call.node.type, out.slice(dim, 0, 1).expand(shape), update, {&step, 1},
               ops::Combine::Race);
  return out;
}

}  // namespace

Table indexing_operators() {
  return {
      {"Compress", for_any_type({compress})},
      {"Gather", for_any_type(for_shapes_too({gather_slices}))},
      {"GatherElements", for_any_type({gather<by_elements>})},
      {"GatherND", for_any_type({gather<by_tuples>})},
      {"NonZero", {non_zero}},
      {"Scatter", {scatter<by_elements>}},
      {"ScatterElements", {scatter<by_elements>, combine_of}},
      {"ScatterND", {scatter<by_tuples>, combine_of}},
      {"TensorScatter",
       {update_cache, [](const Node& node) { require_one_of(node, "mode", {"linear", "circular"}); }}},
      {"TopK", {top_k}},
      {"Unique", {unique}},
  };
}

}  // namespace pumice::onnx
