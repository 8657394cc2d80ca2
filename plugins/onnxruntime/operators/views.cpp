// Operators that only describe their input anew, and so cost the device nothing.

#include "operators/table.h"

namespace pumice::onnx {
namespace {

View integer_tensor(const Dims& values, const Dims& shape) {
  return host_tensor(DType::I64, shape, std::as_bytes(std::span(values.begin(), values.end())));
}

/// An index that may count from the end, or lie beyond either.
int64_t clamped_index(int64_t index, int64_t size, int64_t lowest, int64_t highest) {
  return std::min(std::max(index < 0 ? index + size : index, lowest), highest);
}

View shape(const Call& call) {
  const int rank = call[0].rank();
  const auto bound = [&](std::string_view name, int64_t absent) {
    return static_cast<int>(clamped_index(call.node.find<int64_t>(name).value_or(absent), rank, 0, rank));
  };
  const int start = bound("start", 0);
  const Dims sizes = call.shape(0).slice(start, std::max(start, bound("end", rank)));
  return integer_tensor(sizes, {sizes.size()});
}

View size(const Call& call) { return integer_tensor({call[0].numel()}, {}); }

View reshape(const Call& call) {
  const View x = call[0];
  const Dims wanted(call.list("shape", 1).value_or(Integers{}));
  Dims shape = wanted;
  int64_t* const unknown = std::ranges::find(shape, -1);
  for (int dim = 0; dim < std::min(shape.size(), x.rank()); ++dim) {
    if (shape[dim] == 0 && !call.node.flag("allowzero")) shape[dim] = x.shape[dim];
  }
  if (unknown != shape.end()) {
    *unknown = 1;
    const int64_t known = checked_shape(shape).product();
    if (known == 0 || x.numel() % known != 0) {
      fail("a tensor of shape {} cannot be reshaped to {}", to_string(x.shape), to_string(wanted));
    }
    *unknown = x.numel() / known;
  }
  return call.reshape(x, checked_shape(shape));
}

View flatten(const Call& call) {
  const View x = call[0];
  const int64_t axis = call.node.integer("axis");
  const int dim = axis == x.rank() ? x.rank() : dim_of(axis, x.rank());
  return call.reshape(x, {x.shape.slice(0, dim).product(), x.shape.from(dim).product()});
}

View squeeze(const Call& call) {
  View x = call[0];
  const Dims dims = dims_of(call.list("axes", 1).value_or(Integers{}), x.rank());
  for (int dim = x.rank() - 1; dim >= 0; --dim) {
    if (dims.empty() ? x.shape[dim] != 1 : !dims.contains(dim)) continue;
    require(x.shape[dim] == 1, "axis {} has size {}, and not 1", dim, x.shape[dim]);
    x = x.select(dim, 0);
  }
  return x;
}

View unsqueeze(const Call& call) {
  View x = call[0];
  const Integers axes = call.list("axes", 1).value_or(Integers{});
  const int rank = x.rank() + static_cast<int>(axes.size());
  const Dims dims = dims_of(axes, rank);
  for (int dim = 0; dim < rank; ++dim) {
    if (dims.contains(dim)) x = x.repeat(dim, 1);
  }
  return x;
}

View transpose(const Call& call) {
  const View x = call[0];
  Dims order = Dims::range(0, x.rank());
  std::ranges::reverse(order);
  if (const auto given = call.node.find<Integers>("perm")) order = dims_of(*given, x.rank());
  require(order.size() == x.rank(), "perm has {} axes, and the input {}", order.size(), x.rank());
  return x.permute(order);
}

View expand(const Call& call) {
  return call[0].expand(checked_shape(broadcast(call.shape(0), Dims(call.integers(1)))));
}

View slice_along(const View& x, int dim, int64_t start, int64_t end, int64_t step) {
  require(step != 0, "a step is zero");
  const int64_t size = x.shape[dim];
  // Longer steps take one element too, and could overflow.
  step = std::clamp(step, -size - 1, size + 1);
  // ONNX Runtime takes the largest integer for "to the end" in either direction, and models rely on that.
  if (step < 0 && (end == INT64_MAX || end == INT32_MAX)) end = INT64_MIN;
  const int64_t last = step > 0 ? size : size - 1;
  start = clamped_index(start, size, 0, last);
  end = clamped_index(end, size, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  return distance > 0 ? x.slice(dim, start, ceil_div(distance, std::abs(step)), step) : x.slice(dim, 0, 0);
}

View slice(const Call& call) {
  View x = call[0];
  const Integers starts = call.list("starts", 1).value_or(Integers{});
  const Integers ends = call.list("ends", 2).value_or(Integers{});
  const Dims leading = Dims::range(0, static_cast<int>(starts.size()));
  const Dims dims =
      dims_of(call.list("axes", 3).value_or(Integers(leading.begin(), leading.end())), x.rank());
  const Integers steps = call.list("steps", 4).value_or(Integers(starts.size(), 1));
  require(ends.size() == starts.size() && steps.size() == starts.size() && dims.size() == leading.size(),
          "its starts, ends, axes and steps differ in length");
  for (int index = 0; index < dims.size(); ++index)
    x = slice_along(x, static_cast<int>(dims[index]), starts[index], ends[index], steps[index]);
  return x;
}

Results split(const Call& call) {
  const View x = call[0];
  const int dim = dim_of(call.node.integer("axis"), x.rank());
  const int64_t count = std::ssize(call.node.outputs);
  Integers sizes = call.list("split", 1).value_or(Integers{});
  if (sizes.empty()) {
    sizes.assign(count, ceil_div(x.shape[dim], count));
    sizes.back() = x.shape[dim] - (count - 1) * sizes.front();
  }
  const bool fits = std::ssize(sizes) == count && std::ranges::min(sizes) >= 0 &&
                    std::ranges::max(sizes) <= x.shape[dim] &&
                    std::reduce(sizes.begin(), sizes.end()) == x.shape[dim];
  require(fits, "an axis of size {} cannot be split into the {} parts that were asked for", x.shape[dim],
          count);
  Results parts;
  int64_t first = 0;
  for (const int64_t size : sizes) parts.push_back(x.slice(dim, std::exchange(first, first + size), size));
  return parts;
}

}  // namespace

Table view_operators() {
  Table aliases{
      {"Expand", {expand}},
      {"Flatten", {flatten}},
      {"Identity", {[](const Call& call) { return call[0]; }}},
      {"Reshape", {reshape}},
      {"Squeeze", {squeeze}},
      {"Transpose", {transpose}},
      {"Unsqueeze", {unsqueeze}},
  };
  Table table = with_pattern(Pattern::Alias, std::move(aliases),
                             {
                                 {"Shape", {.run = shape, .pattern = Pattern::Shape}},
                                 {"Size", {.run = size, .pattern = Pattern::Shape}},
                                 {"Slice", {slice}},
                                 {"Split", {split}},
                             });
  for (auto& [name, op] : table) op = for_any_type(for_shapes_too(op));
  return table;
}

}  // namespace pumice::onnx
