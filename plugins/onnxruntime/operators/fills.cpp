// Operators whose elements are functions of their coordinates.

#include <cmath>

#include "operators/table.h"
#include "ops/indexing/diagonals.h"

namespace pumice::onnx {
namespace {

View constant_of_shape(const Call& call) {
  const std::optional<View> given = call.node.find<View>("value");
  require(!given || given->numel() == 1, "its value is not one number");
  const Scalar value = given ? host_element(*given) : 0;
  return call.map(Dims(call.integers(0)),
                  [&](Expression& at) { return at.argument(value, call.node.outputs[0].dtype); });
}

View range(const Call& call) {
  const Scalar start = call.number(0);
  const Scalar step = call.number(2);
  const Scalar limit = call.number(1);
  const DType dtype = call.node.outputs[0].dtype;
  // Past 2^53, a double would lose the low bits of each end.
  const double distance =
      is_float(dtype)
          ? limit.as<double>() - start.as<double>()
          : static_cast<double>(static_cast<int64_t>(limit.as<uint64_t>() - start.as<uint64_t>()));
  const double count = std::ceil(distance / step.as<double>());
  require(std::abs(count) < 0x1p53, "a step of {} never reaches the limit", step.as<double>());
  return call.map({static_cast<int64_t>(std::max(count, 0.0))}, [&](Expression& at) {
    const Value first = at.argument(start, dtype);
    const Value position = at.coordinate(0);
    return first + position * at.argument(step, dtype);
  });
}

View eye_like(const Call& call) {
  require(call.shape(0).size() == 2, "expected a matrix, but got shape {}", to_string(call.shape(0)));
  return call.map(call.shape(0),
                  [&](Expression& at) { return ops::above_diagonal(at, 2) == call.node.integer("k"); });
}

View triangle(const Call& call) {
  const View x = call.of_rank_at_least(2);
  return call.map(x.shape, [&](Expression& at) {
    return ops::triangle(at, x, call.node.flag("upper"), call.has(1) ? call.read(at, 1) : 0);
  });
}

View one_hot(const Call& call) {
  const View indices = call[0];
  const int64_t depth = call.number(1).as<int64_t>();
  const View values = call[2];
  ops::require_shape("OneHot", "the values", values, {2});
  const int dim = dim_of(call.node.integer("axis"), indices.rank() + 1);
  const View spread = indices.repeat(dim, depth);
  return call.map(spread.shape, [&](Expression& at) {
    Value index = at.read(spread).to(DType::I64);
    if (call.node.version >= 11) index = where(index < 0, index + at.argument(depth, DType::I64), index);
    const Value off = at.read(values.select(0, 0));
    const Value on = at.read(values.select(0, 1));
    return where(index == at.coordinate(dim), on, off);
  });
}

}  // namespace

Table fill_operators() {
  return {
      {"ConstantOfShape", for_shapes_too({constant_of_shape})},
      {"EyeLike", {eye_like}},
      {"OneHot", {one_hot}},
      {"Range", for_shapes_too({range})},
      {"Trilu", {triangle}},
  };
}

}  // namespace pumice::onnx
